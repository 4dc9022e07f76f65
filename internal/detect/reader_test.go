package detect

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"sync/atomic"
	"testing"

	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/unicode"

	"usher/internal/egress"
)

const loginForm = `<form><input type=hidden name=csrf><input name=u><input name=p type=password><button>Log in</button></form>`

var loginFields = []Field{{Index: 1, Name: "u", Role: "username"}, {Index: 2, Name: "p", Role: "password"}}

func save(t *testing.T, content string) string {
	path := filepath.Join(t.TempDir(), "page.html")
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func wantLogin(t *testing.T, forms []Form) {
	t.Helper()
	if len(forms) != 1 || forms[0].Kind != "login" || !reflect.DeepEqual(forms[0].Fields, loginFields) {
		t.Fatalf("got %+v, want one login form with %+v", forms, loginFields)
	}
}

func serve(t *testing.T, handle http.HandlerFunc) *url.URL {
	server := httptest.NewServer(handle)
	t.Cleanup(server.Close)
	return must(url.Parse(server.URL))
}

func TestFileRunsNothingAndFetchesNothing(t *testing.T) {
	var fetched atomic.Int32
	var page string
	server := serve(t, func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/":
			fmt.Fprint(w, page)
		case "/x":
			fetched.Add(1)
		}
	})
	page = strings.ReplaceAll(`<!doctype html><link rel=stylesheet href=@><style>@import "@";</style><img src=@ onerror="document.forms[0].remove()">
		<iframe src=@></iframe>`+loginForm+`<script>document.forms[0].remove()</script>`, "=@", "="+server.String()+"/x")
	page = strings.ReplaceAll(page, `"@"`, `"`+server.String()+`/x"`)
	wantLogin(t, must(reader.File(t.Context(), save(t, page+`<meta http-equiv=refresh content="0;url=about:blank">`))))
	wantLogin(t, must(reader.File(t.Context(), save(t, page))))
	if n := fetched.Load(); n > 0 {
		t.Errorf("the saved page made %d requests", n)
	}

	page += `<form><input name=other><input type=password></form>`
	forms := must(reader.URL(t.Context(), egress.New(egress.Config{}), server))
	if fetched.Load() == 0 || len(forms) != 1 || forms[0].Fields[0].Name != "other" {
		t.Errorf("live, the same page must fetch and run: %d requests, forms %+v", fetched.Load(), forms)
	}
}

func TestFileCountsHiddenFormsButNotDecoys(t *testing.T) {
	wantLogin(t, must(reader.File(t.Context(), save(t, "<div hidden>"+loginForm+"</div>"))))
	decoyed := strings.Replace(loginForm, "<button>", `<input name=email style="display:none"><input type=password hidden><button>`, 1)
	// One page's policy must not strip the next one's styles.
	must(reader.File(t.Context(), save(t, `<meta http-equiv=content-security-policy content="default-src 'none'">`)))
	wantLogin(t, must(reader.File(t.Context(), save(t, decoyed))))
}

func TestFileReadsAHiddenFormAsIfShown(t *testing.T) {
	byNumber := strings.Replace(loginForm, "name=u", `name=u placeholder="Card number"`, 1)
	wantLogin(t, must(reader.File(t.Context(), save(t, "<div hidden>"+byNumber+"</div>"))))
}

func TestFileSavedWithThePasswordShowing(t *testing.T) {
	showing := strings.Replace(loginForm, "type=password", "id=password placeholder=Password", 1)
	wantLogin(t, must(reader.File(t.Context(), save(t, showing))))
}

func TestFileEncodings(t *testing.T) {
	const label = "Войти"
	page := strings.Repeat(" ", 2000) + strings.Replace(loginForm, "Log in", label, 1)
	const declared = "<meta charset=windows-1251>"
	for name, content := range map[string]string{
		"UTF-8":                  page,
		"UTF-8 with a mark":      "\ufeff" + page,
		"UTF-16":                 must(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(page)),
		"as declared":            must(charmap.Windows1251.NewEncoder().String(declared + page)),
		"saved again as Unicode": declared + page,
	} {
		forms := must(reader.File(t.Context(), save(t, content)))
		if wantLogin(t, forms); forms[0].Submit.Label != label {
			t.Errorf("%s: the button reads %q", name, forms[0].Submit.Label)
		}
	}
}

func TestURLFindsALateFormInAClosedRootInAFrame(t *testing.T) {
	server := serve(t, func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/":
			fmt.Fprint(w, `<!doctype html><iframe src=/frame></iframe>`)
		case "/frame":
			fmt.Fprint(w, `<!doctype html><div id=host></div><script>
				fetch('/form').then(r => r.text()).then(html => host.attachShadow({mode: 'closed'}).innerHTML = html)</script>`)
		case "/form":
			fmt.Fprint(w, loginForm)
		}
	})
	forms := must(reader.URL(t.Context(), egress.New(egress.Config{}), server))
	if wantLogin(t, forms); forms[0].Frame != server.String()+"/frame" {
		t.Errorf("frame = %q", forms[0].Frame)
	}
}

func TestURLOpensOnlyTheNamedLocalOrigin(t *testing.T) {
	var visits atomic.Int32
	other := serve(t, func(w http.ResponseWriter, _ *http.Request) {
		visits.Add(1)
		fmt.Fprint(w, "<!doctype html>", loginForm)
	})
	named := serve(t, http.RedirectHandler(other.String(), http.StatusFound).ServeHTTP)
	guard := egress.New(egress.Config{})
	_, err := reader.URL(t.Context(), guard, named)
	if refusal := new(egress.Error); !errors.As(err, &refusal) || !refusal.Refused() || visits.Load() > 0 {
		t.Errorf("a redirect to another local port gave %v after %d visits", err, visits.Load())
	}
	wantLogin(t, must(reader.URL(t.Context(), guard, other)))
}
