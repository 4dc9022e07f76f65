package hands_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"sync/atomic"
)

func uploads(b bot) {
	outside := filepath.Join(b.t.TempDir(), "outside.txt")
	for _, err := range []error{
		os.MkdirAll(b.FilesDir, 0o700),
		os.WriteFile(filepath.Join(b.FilesDir, "mine.txt"), []byte("inside"), 0o600),
		os.WriteFile(outside, []byte("outside"), 0o600),
		os.Symlink(outside, filepath.Join(b.FilesDir, "link.txt")),
	} {
		if err != nil {
			b.t.Fatal(err)
		}
	}
	b.open("/form.html")
	b.expect("error/no_match", "file_upload", args{"paths": []string{"mine.txt"}}, "no file chooser")
	b.click("Attach", "A file chooser is open")
	for _, path := range []string{outside, "../outside.txt", "link.txt"} {
		b.expect("error/blocked", "file_upload", args{"paths": []string{path}})
	}
	b.expect("error/no_match", "file_upload", args{"paths": []string{"missing.txt"}}, b.FilesDir)
	b.do("file_upload", args{"paths": []string{filepath.Join(b.FilesDir, "mine.txt")}})
	b.click("Send", "upload=mine.txt:inside")

	for _, target := range []string{"#file", "text=Attach"} {
		b.open("/form.html")
		b.do("file_upload", args{"paths": []string{"mine.txt"}, "target": target})
		b.click("Send", "upload=mine.txt:inside")
	}
}

func downloads(b bot) {
	b.open("/live.html")
	for _, c := range []struct {
		tool       string
		args       args
		name, want string
	}{
		{"click", args{"target": `link "Report"`}, "report.csv", "a,b\n"},
		{"click", args{"target": "text=Report in tab"}, "report-2.csv", "a,b\n"},
		{"navigate", args{"url": b.site + "/report.csv"}, "report-3.csv", "a,b\n"},
		{"click", args{"target": "text=Make"}, "made.txt", "made"},
		{"download", args{"target": "text=Make"}, "made-2.txt", "made"},
		{"download", args{"target": "text=Plain"}, "plain.txt", "plain words"},
		{"download", args{"url": "/plain.txt"}, "plain-2.txt", "plain words"},
	} {
		path := filepath.Join(b.FilesDir, c.name)
		b.do(c.tool, c.args, "Downloaded "+path)
		if got, _ := os.ReadFile(path); string(got) != c.want {
			b.t.Errorf("%s holds %q", c.name, got)
		}
	}
	b.expect("error/load_failed", "download", args{"url": "/missing.txt"})
}

func addresses(b bot) {
	var reached atomic.Int32
	closed := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		reached.Add(1)
		fmt.Fprint(w, "private")
	}))
	defer closed.Close()
	local := filepath.Join(b.t.TempDir(), "local.txt")
	if err := os.WriteFile(local, []byte("private"), 0o600); err != nil {
		b.t.Fatal(err)
	}

	b.do("navigate", args{"url": " " + b.site[len("http://"):] + "/outline.html"}, "Orders")
	for _, address := range []string{"file://" + local, "FILE:" + local, "view-source:" + b.site, "chrome://version", "javascript:alert(1)"} {
		b.expect("error/blocked", "navigate", args{"url": address})
		b.expect("error/blocked", "tabs", args{"action": "new", "url": address})
		b.expect("error/blocked", "download", args{"url": address})
	}
	b.expect("error/blocked", "navigate", args{"url": closed.URL}, "usher agent allow bot")
	b.expect("error/blocked", "navigate", args{"url": b.site + "/away?to=" + closed.URL}, "usher agent allow bot")
	if reached.Load() != 0 {
		b.t.Fatal("the closed server was reached")
	}
	b.expect("error/load_failed", "navigate", args{"url": "https://nowhere.invalid/"})
	b.open("/missing", "HTTP status 404", "not found")
	b.do("navigate", args{"url": "data:text/html,<h1>Inline</h1>"}, `h1 "Inline"`)
}
