//go:build bench

package bench

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"usher/test/apps"
)

func TestToolsOnGitea(t *testing.T) {
	app := apps.Gitea.Start(t)
	post := func(path, body string) {
		r, err := http.NewRequest(http.MethodPost, app.URL+"/api/v1"+path, strings.NewReader(body))
		check(t, err)
		r.SetBasicAuth(app.User, apps.Password)
		r.Header.Set("Content-Type", "application/json")
		resp, err := http.DefaultClient.Do(r)
		check(t, err)
		if resp.Body.Close(); resp.StatusCode != http.StatusCreated {
			t.Fatalf("%s: %s", path, resp.Status)
		}
	}
	post("/user/repos", `{"name": "notes", "auto_init": true, "readme": "Default", "license": "MIT", "gitignores": "Go"}`)
	for i := range 20 {
		post("/repos/ada/notes/issues", fmt.Sprintf(`{"title": "Report %d does not add up", "body": "The total leaves out the last row."}`, i))
	}
	sides := toolSides(t, app.URL)
	compareSnapshots(t, sides, "a Gitea repository", app.URL+"/ada/notes", "README.md")
	compareSnapshots(t, sides, "Gitea's list of issues", app.URL+"/ada/notes/issues", "Report 19")
}
