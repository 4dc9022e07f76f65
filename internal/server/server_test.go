package server_test

import (
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"usher/test/harness"
)

// reply is a response whose body has been read.
type reply struct {
	StatusCode int
	Header     http.Header
}

func send(t *testing.T, method, url string, header ...string) (reply, string) {
	t.Helper()
	r, err := http.NewRequestWithContext(t.Context(), method, url, nil)
	if err != nil {
		t.Fatal(err)
	}
	return do(t, r, header...)
}

func do(t *testing.T, r *http.Request, header ...string) (reply, string) {
	t.Helper()
	for i := 0; i < len(header); i += 2 {
		if r.Header.Set(header[i], header[i+1]); header[i] == "Host" {
			r.Host = header[i+1]
		}
	}
	resp, err := http.DefaultTransport.RoundTrip(r)
	if err != nil {
		t.Fatal(err)
	}
	defer resp.Body.Close()
	body, _ := io.ReadAll(resp.Body)
	return reply{resp.StatusCode, resp.Header}, string(body)
}

func TestRoutes(t *testing.T) {
	u := harness.New(t)
	bot := u.AddAgent("bot")
	u.Serve("--public-url", "https://usher.example.test")
	auth := []string{"Authorization", "Bearer " + bot.Token}
	for _, c := range []struct {
		request string
		header  []string
		code    int
		want    string
	}{
		{"GET /v1/tools", auth, 200, "browser_navigate"},
		{"GET /v1/tools", []string{"Authorization", "bearer  " + bot.Token}, 200, "browser_navigate"},
		{"GET /v1/tools", append(auth[:2:2], "Host", "localhost:1"), 200, ""},
		{"GET /v1/tools", append(auth[:2:2], "Host", "[::1]:1"), 200, ""},
		{"GET /v1/tools", append(auth[:2:2], "Host", "USHER.example.test"), 200, ""},
		{"GET /v1/tools", append(auth[:2:2], "Host", "rebound.example.test"), 403, "public_url"},
		{"GET /v1/tools", append(auth[:2:2], "Host", "127.0.0.1.example.test"), 403, "public_url"},
		{"GET /v1/tools", append(auth[:2:2], "Origin", "http://"+u.Addr()), 403, "Origin"},
		{"GET /v1/tools", append(auth[:2:2], "Origin", ""), 403, "Origin"},
		{"POST /mcp", append(auth[:2:2], "Origin", "null"), 403, "Origin"},
		{"POST /mcp", append(auth[:2:2], "Origin", "chrome-extension://abc"), 403, "Origin"},
		{"GET /cdp/" + bot.Token + "/json/version", []string{"Origin", "null"}, 403, "Origin"},
		{"GET /socket/websocket", []string{"Origin", "https://example.test"}, 403, "Origin"},
		{"GET /v1/tools", nil, 401, "Bearer TOKEN"},
		{"POST /mcp", []string{"Authorization", "Bearer " + bot.Token + "x"}, 401, "usher agent add"},
		{"POST /v1/tools/browser_tabs", []string{"Authorization", "Basic " + bot.Token}, 401, ""},
		{"GET /v1/tools/browser_tabs", auth, 405, ""},
		{"GET /healthz", []string{"Host", "10.0.0.7"}, 200, "ok"},
		{"GET /robots.txt", nil, 200, "User-agent: *\nDisallow: /\n"},
		{"GET /nothing", nil, 404, ""},
	} {
		method, path, _ := strings.Cut(c.request, " ")
		resp, body := send(t, method, "http://"+u.Addr()+path, c.header...)
		if resp.StatusCode != c.code || !strings.Contains(body, c.want) {
			t.Errorf("%s %q: got %d %.200s, want %d %q", c.request, c.header, resp.StatusCode, body, c.code, c.want)
		}
		if resp.Header.Get("X-Usher-Portal") == "" {
			t.Errorf("%s: a lent browser would not know this origin for usher's", c.request)
		}
		if got := resp.Header.Get("X-Robots-Tag"); got != "noindex, nofollow, noarchive, nosnippet, noimageindex" {
			t.Errorf("%s: X-Robots-Tag is %q", c.request, got)
		}
	}

	t.Run("a second server is refused", func(t *testing.T) {
		refused(t, u.With(t).Try("", "serve", "--listen", "127.0.0.1:0"), 1, "already running", u.Addr())
	})
	t.Run("usher's own port is closed to pages", func(t *testing.T) {
		u, bot := u.With(t), bot.With(t)
		u.Try("", "agent", "allow", "bot", u.Addr())
		bot.Want("error/blocked", "browser_navigate", harness.Args{"url": "http://" + u.Addr() + "/healthz"})
	})
	if len(u.Browsers()) == 0 {
		t.Fatal("no browser is running, so stopping shows nothing")
	}
	u.Stop()
	if strings.Contains(u.Logs(), bot.Token) {
		t.Error("the token is in the log")
	}
}

func refused(t *testing.T, out harness.Output, code int, want ...string) {
	t.Helper()
	if out.Code != code || out.Stdout != "" || strings.Count(out.Stderr, "\n") != 1 {
		t.Errorf("want exit %d and one line on stderr, got %+v", code, out)
	}
	for _, w := range want {
		if !strings.Contains(out.Stderr, w) {
			t.Errorf("no %q in %q", w, out.Stderr)
		}
	}
}

func TestMistakesGetOneLineAndChangeNothing(t *testing.T) {
	taken, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer taken.Close()
	u := harness.Bare(t)
	with := func(env string, args ...string) harness.Output {
		cmd := u.Command(t.Context(), args...)
		var stdout, stderr strings.Builder
		cmd.Env, cmd.Stdout, cmd.Stderr = append(cmd.Env, env), &stdout, &stderr
		_ = cmd.Run() // the exit code is looked at
		return harness.Output{Stdout: stdout.String(), Stderr: stderr.String(), Code: cmd.ProcessState.ExitCode()}
	}
	refused(t, u.Try("", "serve", "--listen", taken.Addr().String()), 1, "already in use", "--listen")
	refused(t, u.Try("", "serve", "--listen", "7717"), 2, "HOST:PORT")
	refused(t, u.Try("", "serve", "--listen", "127.0.0.1:99999"), 2, "HOST:PORT")
	refused(t, u.Try("", "serve", "--allow-loopback", "web"), 2, "web")
	refused(t, u.Try("", "serve", "--allow-net", "10.0.0.0/40"), 2, "10.0.0.0/40")
	refused(t, with("USHER_CHROME="+filepath.Join(t.TempDir(), "none"), "serve", "--listen", "127.0.0.1:0"), 1, "USHER_CHROME")
	refused(t, with("USHER_TOKEN=", "mcp"), 1, "usher agent add")
	if left, _ := os.ReadDir(u.Home); len(left) > 0 {
		t.Errorf("the home holds %v", left)
	}

	u.Run("init")
	refused(t, with("USHER_PASSPHRASE_FILE="+u.File("wrong", "not the passphrase"), "serve", "--listen", "127.0.0.1:0"), 1, "wrong passphrase")
}
