//go:build apps

package apps

import (
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/pquerna/otp/totp"

	"usher/test/harness"
)

// turnOnTOTP does what the owner would in their own browser, and returns the seed.
func turnOnTOTP(app *App) string {
	jar, err := cookiejar.New(nil)
	app.must(err)
	client := &http.Client{Jar: jar}
	read := func(resp *http.Response, err error) []byte {
		app.must(err)
		defer resp.Body.Close()
		page, err := io.ReadAll(resp.Body)
		app.must(err)
		return page
	}
	find := func(page []byte, pattern string) string {
		match := regexp.MustCompile(pattern).FindSubmatch(page)
		if match == nil {
			app.t.Fatalf("no %s in:\n%s", pattern, page)
		}
		return string(match[1])
	}

	enrol := app.URL + "/user/settings/security/two_factor/enroll"
	read(client.PostForm(app.LoginURL, url.Values{"user_name": {app.User}, "password": {Password}})) //nolint:bodyclose // read closes it
	page := read(client.Get(enrol))                                                                  //nolint:bodyclose // read closes it
	seed := find(page, `secret: ([A-Z2-7]+)`)
	code, err := totp.GenerateCode(seed, time.Now())
	app.must(err)
	page = read(client.PostForm(enrol, url.Values{"_csrf": {find(page, `name="_csrf" value="(.+?)"`)}, "passcode": {code}})) //nolint:bodyclose // read closes it
	find(page, `(successfully enrolled)`)
	return seed
}

func TestGiteaWithTOTP(t *testing.T) {
	app, u := Gitea.Start(t), harness.New(t)
	seed := turnOnTOTP(app)
	before := app.Submissions(Password)

	u.AddSite("forge", app.LoginURL, app.User, Password)
	u.SetSecret("forge", "totp", seed)
	bot := u.AddAgent("bot", "forge")
	u.Serve()
	wantPrivatePage(t, bot, "forge", app)

	// Gitea takes a code only once, so a sign-in straight after needs the next one.
	u.Run("site", "logout", "forge")
	wantPrivatePage(t, bot, "forge", app)
	wantSubmissions(t, app, Password, before+2)
	if codes := app.Posts("passcode="); len(codes) != 3 {
		t.Errorf("want one code to enrol and one for each sign-in, got %q", codes)
	}
	u.AssertHidden(Password, seed)
}

func TestGiteaWithPasskey(t *testing.T) {
	app, u := Gitea.StartAt(t, "localhost"), harness.New(t)
	u.AddSite("forge", app.LoginURL, app.User, Password)
	bot := u.AddAgent("bot", "forge")
	u.Serve()
	u.Run("site", "passkey", "forge")
	wantSubmissions(t, app, Password, 1)

	// The second round, after a restart, shows that the signature counter was kept.
	for range 2 {
		u.Run("site", "logout", "forge")
		app.KillSessions()
		wantPrivatePage(t, bot, "forge", app)
		u.Restart()
	}
	wantSubmissions(t, app, Password, 1)
	if signed := len(app.Posts("authenticatorData")); signed != 2 {
		t.Errorf("Gitea was sent %d signatures, want 2", signed)
	}
	u.AssertHidden(Password)
}

func TestGiteaFromSignUpToAPI(t *testing.T) {
	u := harness.New(t)
	app := StartGiteaWithMail(t, u)
	u.Apply(app.SignupSite("grace"))
	bot := u.AddAgent("bot", "grace", "grace-token")
	u.Serve()

	bot.Want("registered", "begin_credential_registration", harness.Args{"site_id": "grace"})
	// Gitea shows the settings only to an account that is confirmed.
	if seen := bot.Visit("", app.URL+app.Private, app.Selector); !strings.Contains(seen.Text, "Public Profile") {
		t.Errorf("the agent is not signed in to a confirmed account:\n%s", seen.Text)
	}
	for range 2 {
		bot.Want("captured", "begin_credential_capture", harness.Args{"site_id": "grace-token"})
	}
	if made := app.Posts("read:user"); len(made) != 1 {
		t.Errorf("asking twice made %d tokens", len(made))
	}
	if got := bot.Get("grace-token", "/api/v1/user"); got.HTTPStatus != http.StatusOK || !strings.Contains(got.Body, `"login":"grace"`) {
		t.Errorf("the API answered %s", got.Raw)
	}

	// Gitea accepts the stored password, so it is the one that Gitea received.
	u.Run("site", "logout", "grace")
	app.KillSessions()
	wantFill(bot, "grace", "filled")

	form, err := url.ParseQuery(app.Posts("retype=")[0])
	app.must(err)
	token, ok := strings.CutPrefix(app.Authorization(), "token ")
	if !ok {
		t.Fatalf("the API was sent %q", token)
	}
	u.AssertHidden(form.Get("password"), token)
}
