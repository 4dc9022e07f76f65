package importer

import (
	"strings"
	"testing"
	"time"

	"usher/internal/site"
)

// Whatever a file holds, the agent gets only live cookies of the app, and none that its provider would be sent.
func FuzzCookies(f *testing.F) {
	f.Add("#HttpOnly_git.example.com\tFALSE\t/\tTRUE\t0\ta\tb\n.example.com\tTRUE\t/\tTRUE\t0\tsso\tc\n")
	f.Add(`[{"name":"a","value":"b","domain":".git.example.com","hostOnly":false,"expirationDate":4e12}]`)
	f.Add(`{"session":{"cookies":[],"origins":[{"origin":"https://git.example.com","localStorage":[{"name":"a","value":"b"}]}]}}`)
	app := site.Site{Hosts: site.Hosts{{Name: "git.example.com"}}, SSOHosts: site.Hosts{{Name: "login.example.com"}}}
	now := time.Unix(1_800_000_000, 0)
	f.Fuzz(func(t *testing.T, text string) {
		session, err := Cookies([]byte(text), app, now)
		if err != nil {
			return
		}
		for _, c := range session.State.Cookies {
			if strings.TrimPrefix(c.Domain, ".") != "git.example.com" || c.Expires > 0 && c.Expires < float64(now.Unix()) ||
				!strings.HasPrefix(c.Path, "/") || strings.ContainsAny(c.Name+c.Value, ";\r\n\x00") {
				t.Fatalf("%q gives %+v", text, c)
			}
		}
		for _, o := range session.State.Origins {
			if _, host, _ := strings.Cut(o.Origin, "://"); strings.Split(host, ":")[0] != "git.example.com" {
				t.Fatalf("%q gives the storage of %s", text, o.Origin)
			}
		}
	})
}
