// Package apps runs real web apps on loopback, for "make test-apps" and the benchmarks.
// Each has a script beside this file that installs and starts it. A proxy stands in
// front and counts the passwords that are sent, so no app's log has to be understood.
package apps

import (
	"bytes"
	"cmp"
	"database/sql"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	_ "modernc.org/sqlite" // to end sessions behind an app's back

	"usher/test/harness"
)

// The passwords. The right one is also in app.sh.
const (
	Password      = "Tr1cky-pass phrase!"
	WrongPassword = "N0t-the right one!"
)

// Kind describes an app. usher is told only Login and User.
type Kind struct {
	Name, Login, User string
	// Private is a page on which, once signed in, an element matches Selector and the text holds Proof.
	Private, Selector, Proof string
	// Form holds the selectors of the user name, the password and the button, for the benchmarks' peers.
	Form [3]string
}

// The apps.
var (
	Gitea = Kind{
		Name: "gitea", Login: "/user/login", User: "ada",
		Private: "/user/settings", Selector: `a[data-url="/user/logout"]`, Proof: "ada@example.test",
		Form: [3]string{"#user_name", "#password", "form .primary.button"},
	}
	Django = Kind{
		Name: "django", Login: "/admin/login/", User: "ada",
		Private: "/admin/auth/user/", Selector: "#logout-form", Proof: "Select user to change",
		Form: [3]string{"#id_username", "#id_password", "[type=submit]"},
	}
	NodeRED = Kind{
		Name: "node-red", Login: "/", User: "ada",
		Private: "/", Selector: "#red-ui-workspace-tabs li", Proof: "Flow 1",
		Form: [3]string{"#node-dialog-login-username", "#node-dialog-login-password", "#node-dialog-login-submit"},
	}
	DokuWiki = Kind{
		Name: "dokuwiki", Login: "/doku.php", User: "ada",
		Private: "/doku.php?do=admin", Selector: ".action.logout", Proof: "User Manager",
	}
	Deluge = Kind{
		Name: "deluge", Login: "/",
		Private: "/", Selector: ".x-deluge-connect-window-icon", Proof: "Connection Manager",
	}
	All = []Kind{Gitea, Django, NodeRED, DokuWiki, Deluge}
)

// App is a running app.
type App struct {
	Kind
	URL, LoginURL string

	t   testing.TB
	dir string

	mu            sync.Mutex
	posts         [][]byte
	authorization string
}

// Start runs the app on 127.0.0.1 until the test ends. env goes to its script.
func (k Kind) Start(t testing.TB, env ...string) *App {
	t.Helper()
	return k.StartAt(t, "127.0.0.1", env...)
}

// StartAt is Start under another name for loopback. Passkeys need "localhost".
func (k Kind) StartAt(t testing.TB, host string, env ...string) *App {
	t.Helper()
	app := &App{Kind: k, t: t, dir: t.TempDir()}
	port := app.freePort()
	proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: "127.0.0.1:" + port})
	proxy.ErrorLog = log.New(io.Discard, "", 0) // browsers abandon requests
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		app.record(r)
		proxy.ServeHTTP(w, r)
	}))
	t.Cleanup(front.Close)
	app.URL = strings.Replace(front.URL, "127.0.0.1", host, 1)
	app.LoginURL = app.URL + k.Login

	exited := app.launch(port, append(env, "APP_URL="+app.URL))
	harness.Eventually(t, k.Name+" to start", func() bool {
		select {
		case output := <-exited:
			t.Fatalf("%s ended:\n%s", k.Name, output)
		default:
		}
		resp, err := http.Get(front.URL + k.Login)
		app.must(err)
		resp.Body.Close()
		return resp.StatusCode == http.StatusOK
	})
	return app
}

// launch runs the script, and returns a channel that gets its output when it ends.
func (a *App) launch(port string, env []string) <-chan string {
	cmd := exec.Command(filepath.Join(harness.Root(a.t), "test", "apps", a.Name+".sh"), port, a.dir)
	cmd.Env = append(os.Environ(), env...)
	var output bytes.Buffer
	cmd.Stdout, cmd.Stderr = &output, &output
	a.must(harness.Start(cmd))
	exited := make(chan string, 1)
	go func() {
		err := cmd.Wait()
		exited <- fmt.Sprint(output.String(), err)
		close(exited)
	}()
	a.t.Cleanup(func() {
		_ = cmd.Process.Kill() // it may have ended
		<-exited
	})
	return exited
}

func (a *App) freePort() string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	a.must(err)
	defer listener.Close()
	return fmt.Sprint(listener.Addr().(*net.TCPAddr).Port)
}

func (a *App) record(r *http.Request) {
	var body []byte
	if r.Method == http.MethodPost {
		body, _ = io.ReadAll(r.Body) // the app refuses what broke off
		r.Body = io.NopCloser(bytes.NewReader(body))
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	if body != nil {
		a.posts = append(a.posts, body)
	}
	a.authorization = cmp.Or(r.Header.Get("Authorization"), a.authorization)
}

// Authorization returns the last such header that the app was sent.
func (a *App) Authorization() string {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.authorization
}

// Posts returns the body of every POST that holds the text, plain or encoded.
func (a *App) Posts(text string) []string {
	a.mu.Lock()
	defer a.mu.Unlock()
	var found []string
	for _, body := range a.posts {
		if harness.Find(body, text) != "" {
			found = append(found, string(body))
		}
	}
	return found
}

// Submissions counts the requests that carried a password.
func (a *App) Submissions(password string) int { return len(a.Posts(password)) }

// KillSessions ends every session on the server, for Gitea and Django.
func (a *App) KillSessions() {
	a.t.Helper()
	switch a.Name {
	case Gitea.Name:
		a.must(os.RemoveAll(filepath.Join(a.dir, "sessions")))
		a.execute("gitea.db", "DELETE FROM auth_token") // "remember this device"
	case Django.Name:
		a.execute("db.sqlite3", "DELETE FROM django_session")
	default:
		a.t.Fatalf("no way is known to end the sessions of %s", a.Name)
	}
}

func (a *App) execute(file, statement string) {
	db, err := sql.Open("sqlite", filepath.Join(a.dir, file)+"?_pragma=busy_timeout(60000)")
	a.must(err)
	defer db.Close()
	_, err = db.Exec(statement)
	a.must(err)
}

func (a *App) must(err error) {
	a.t.Helper()
	if err != nil {
		a.t.Fatalf("%s: %v", a.Name, err)
	}
}
