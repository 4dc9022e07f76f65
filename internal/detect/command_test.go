package detect

import (
	"fmt"
	"strings"
	"testing"

	"usher/test/harness"
)

func TestCommand(t *testing.T) {
	u := harness.Bare(t)
	login := u.File("login.html", loginForm)
	empty := u.File("empty.html", "<p>Hello")
	picture := u.File("picture.png", "\x89PNG\r\n\x1a\n\x00\x00\x00\rIHDR<")

	out := u.Try("", "detect", "--json", login, "example.com/login", picture, "ftp://example.com/", empty)
	lines := strings.Split(strings.TrimSpace(out.Stdout), "\n")
	if out.Code != 1 || len(lines) != 5 || strings.Count(out.Stderr, "usher: ") != 3 {
		t.Fatalf("want a line for each input and an error for each of three, got %+v", out)
	}
	for i, want := range []string{
		fmt.Sprintf(`{"input":%q,"forms":[{"kind":"login","fields":[{"index":1,"name":"u","role":"username"},{"index":2,"name":"p","role":"password"}]`, login),
		`"forms":[],"error":"no such file`, `"error":"not HTML`, `"error":`, fmt.Sprintf(`{"input":%q,"forms":[]}`, empty),
	} {
		if !strings.Contains(lines[i], want) {
			t.Errorf("line %d is %s, want it to hold %s", i+1, lines[i], want)
		}
	}

	text := u.Run("detect", u.File("escapes.html", strings.Replace(loginForm, "name=u", "name=u\x1b[2J", 1)))
	if !strings.Contains(text, `password      input 2 "p"`) || strings.Contains(text, "\x1b") {
		t.Errorf("got %q", text)
	}
}
