// Package imports checks that what `usher import` brings in really signs in.
package imports

import (
	"fmt"
	"strings"
	"testing"

	"usher/internal/mail/mailtest"
	"usher/test/fixture"
	"usher/test/harness"
)

func TestImport(t *testing.T) {
	const password = ` "pä,ss" 0123 `
	u := harness.New(t)
	byPassword, byCookie := fixture.Start(t, "plain"), fixture.Start(t, "plain")
	byPassword.SetPassword(fixture.User, password)
	rows := fmt.Sprintf("\ufeffname,url,username,password\r\nShop,%s,%s,\"%s\"\r\n", byPassword.LoginURL, fixture.User, strings.ReplaceAll(password, `"`, `""`))
	export := u.File("export.csv", rows)
	imports := func(want int, args ...string) {
		t.Helper()
		var result struct{ Imported []struct{ ID string } }
		if u.JSON(&result, append([]string{"import"}, args...)...); len(result.Imported) != want {
			t.Fatalf("import %v added %v, want %d", args, result.Imported, want)
		}
	}

	if out := u.Try("", "import", u.File("cut.csv", rows+`Next,https://a.example,ada,"cut`)); out.Code != 1 || !strings.Contains(out.Stderr, "line 3") {
		t.Fatalf("a damaged file gave %+v", out)
	}
	imports(1, export, "--dry-run")
	imports(1, export)
	imports(0, u.File("later.csv", strings.Replace(rows, "0123", "changed", 1)))
	u.RunWith(u.Run("site", "show", "shop"), "site", "apply", "-")

	u.Apply(fmt.Sprintf("{id: brought, login_url: %q}", byCookie.LoginURL))
	cookie := byCookie.NewSession(fixture.User)
	host, _, _ := strings.Cut(strings.TrimPrefix(byCookie.LoginURL, "http://"), ":")
	u.Run("import", u.File("cookies.txt", fmt.Sprintf("#HttpOnly_%s\tFALSE\t/\tFALSE\t0\t%s\t%s\n", host, cookie.Name, cookie.Value)), "--site", "brought")

	bot, stranger := u.AddAgent("bot", "shop", "brought"), u.AddAgent("stranger")
	u.Serve()
	bot.Fill("shop")
	if got := byPassword.Passwords(); len(got) != 1 || got[0] != password {
		t.Errorf("the site received %q", got)
	}
	bot.Fill("brought")
	if byCookie.Submissions() != 0 {
		t.Error("the imported session was not used")
	}
	if result, err := stranger.Try("request_fill", harness.Args{"binding_id": "shop"}); err == nil && strings.Contains(result.String(), "filled") {
		t.Error("importing granted the site")
	}
	u.AssertHidden(password)
}

func TestMailboxSetChecksTheLogin(t *testing.T) {
	server, err := mailtest.Start()
	if err != nil {
		t.Fatal(err)
	}
	defer server.Close()
	u := harness.New(t)
	set := []string{"mailbox", "set", "--host", server.IMAPAddr, "--username", server.Username}
	if out := u.Try("wrong\n", set...); out.Code != 1 || !strings.Contains(out.Stderr, "refused") || strings.Contains(u.Run("audit"), "mailbox_set") {
		t.Fatalf("a wrong password gave %+v", out)
	}
	if u.RunWith(server.Password+"\n", set...); !strings.Contains(u.Run("audit"), "mailbox_set") {
		t.Fatal("the mailbox was not stored")
	}
	u.AssertHidden(server.Password)
}
