package importer

import (
	"bytes"
	"encoding/csv"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"
	"pgregory.net/rapid"

	"usher/internal/browser"
	"usher/internal/page"
	"usher/internal/secret"
	"usher/internal/site"
)

type fataler interface {
	Helper()
	Fatalf(string, ...any)
}

func same(t fataler, got, want any) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Fatalf("got  %+v\nwant %+v", got, want)
	}
}

func sample(t fataler, name string) string {
	data, err := os.ReadFile(filepath.Join("testdata", name))
	same(t, err, nil)
	return string(data)
}

func read(t fataler, text string) *File {
	t.Helper()
	f, err := Read([]byte(text), Options{})
	same(t, err, nil)
	return f
}

func open(v secret.Value) (text string) {
	v.Use(func(b []byte) { text = string(b) })
	return text
}

func logins(f *File) (all []string) {
	for _, item := range f.Items {
		all = append(all, item.Site.LoginURL+"|"+item.Site.Username+"|"+open(item.Secrets["password"]))
	}
	return all
}

func ids(f *File) (all []string) {
	for _, item := range f.Items {
		all = append(all, item.Site.ID)
	}
	return all
}

const header = "name,url,username,password\n"

func TestEveryManagersExport(t *testing.T) {
	for name, seed := range map[string]bool{
		"chrome.csv": false, "firefox.csv": false, "safari.csv": true, "bitwarden.csv": true, "bitwarden.json": true,
		"1password.csv": true, "lastpass.csv": true, "keepassxc.csv": true,
	} {
		t.Run(name, func(t *testing.T) {
			text := sample(t, name)
			wide, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)
			variants := []string{text, "\ufeff" + text, wide, strings.ReplaceAll(text, "\n", "\r\n"), strings.ReplaceAll(text, "\n", "\r"), "\n" + text + "\n\n"}
			if rows, err := csv.NewReader(strings.NewReader(text)).ReadAll(); err == nil {
				for _, comma := range ";\t" {
					out := bytes.NewBufferString("sep=" + string(comma) + "\n")
					w := csv.NewWriter(out)
					w.Comma = comma
					same(t, w.WriteAll(append(rows, make([]string, len(rows[0])))), nil)
					variants = append(variants, out.String())
				}
			}
			for _, variant := range variants {
				f := read(t, variant)
				same(t, logins(f), []string{`https://git.example.com/login|ada| pä"ss,w;rd `, "https://shop.example.org/|bob|007123"})
				same(t, strings.Contains(open(f.Items[0].Secrets["totp"]), "JBSWY3DPEHPK3PXP"), seed)
				same(t, []any{len(f.Skipped), len(f.Items[1].Secrets)}, []any{1, 1})
				same(t, strings.Contains(fmt.Sprint(f.Skipped, f.Items[1].Notes), "hunter2"), false)
			}
		})
	}
}

func TestPasswordsArriveByteForByte(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		password := rapid.StringMatching(`[ -~\t密🔑é]{0,12}x[ -~\t]{0,4}`).Draw(t, "password")
		var out bytes.Buffer
		same(t, csv.NewWriter(&out).WriteAll([][]string{{"Password", "URL", "Username"}, {password, "https://a.example", "u"}}), nil)
		if !rewritten.MatchString(password) {
			same(t, logins(read(t, out.String())), []string{"https://a.example|u|" + password})
		}
	})
}

func TestUnusableRowsAreSkippedWithTheReason(t *testing.T) {
	for text, want := range map[string]string{
		header + "a,https://a.example,u,1.23457E+11\n":        "line 2: a spreadsheet",
		header + "\na,https://a.example,u,#NAME?\n":           "line 3: a spreadsheet",
		"url;username;password\nhttps://a.example;u;02-Jan\n": "a spreadsheet",
		header + "a,https://a.example,u,pÃ¤ss\n":              "encoding",
		header + "a,https://a.example,u,p\ufffdss\n":          "encoding",
		header + "a,http://192.168.1.1,u,p\n":                 "allow_http",
		header + "a,https://a.example,u,\"p\nq\"\n":           "line break",
		header + "a,,u,p\n":                                   "no web address",
	} {
		f := read(t, text)
		if len(f.Items) > 0 || len(f.Skipped) != 1 || !strings.Contains(f.Skipped[0].Where+": "+f.Skipped[0].Reason, want) {
			t.Errorf("%q: %v, want %s", text, f.Skipped, want)
		}
	}
	same(t, logins(read(t, " url , username , password , note\nb.example,u, p\nc.example,u,q")), []string{"https://b.example|u| p", "https://c.example|u|q"})
	same(t, slug("Cafe\u0301s"), slug("Cafés"))
	same(t, logins(read(t, header+"a,https://u:p@a.example,u,02-Jan\n")), []string{"https://a.example|u|02-Jan"})
}

func TestDamagedFilesAreRefusedUnquoted(t *testing.T) {
	for text, want := range map[string]string{
		"": "empty", "hunter2,b\n1,2\n": "no export that usher knows", "PK\x03\x04": "zip", `["hunter2"]`: "line 1",
		header + "a,https://a.example,u,hunter2\xe4\n":             "not UTF-8",
		header + "a,https://a.example,u,\"hunter2\n":               "line 2: a quote",
		header + "a,https://a.example,u,hunter2,more\n":            "line 2: there are more cells",
		"url,username,password,note\nhttps://a.example,u,hunter2":  "cut short",
		"url, username, password\nhttps://a.example, u, hunter2\n": "padded",
		"url,password\n":                         "no username column",
		"url,username,password,Password\n":       "two columns",
		`{"encrypted": true, "data": "hunter2"}`: "encrypted",
		"{\"items\": [\n{\"name\": hunter2":      "line 2: the JSON is damaged",
		sample(t, "cookies.txt"):                 "--site",
		sample(t, "cookie-editor.json"):          "--site",
		`{"format":1,"kdf":{"N":1073741824,"r":8,"p":1,"keyLen":32},"nonce":"AAAAAAAAAAAAAAAA","ciphertext":""}`: "far more memory",
	} {
		if _, err := Read([]byte(text), Options{}); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%q: %v, want %s", text, err, want)
		}
	}
}

func TestPlan(t *testing.T) {
	const text = header + "Café Forge,https://a.example/in,ada,1\nCafé Forge,https://a.example/in,bob@b.example,2\n" +
		"Café Forge,https://a.example/in,ada,other\n密码,https://www.b.example:8443,ada,3\nmine,https://c.example,,4\n" +
		"NAS,https://nas.example/one,admin,5\nNAS,https://nas.example/two,admin,6\nOld,https://d.example/x,ada,7\n"
	existing := []site.Site{{ID: "mine", LoginURL: "https://d.example/login", Username: "Ada"}}
	all := []string{"cafe-forge-ada", "cafe-forge-bob-b.example", "b.example-8443", "mine-2", "nas-admin", "nas-admin-2"}
	plan := func(only ...string) *File {
		f := read(t, text)
		same(t, f.Plan(existing, only), nil)
		return f
	}
	same(t, ids(plan()), all)
	same(t, len(plan().Skipped), 2)
	same(t, read(t, text).Plan(existing, []string{"missing"}) != nil, true)
	for _, step := range []struct{ only, want []string }{
		{[]string{"b.example", "nas-admin"}, []string{all[2], all[4]}}, {[]string{"café forge"}, all[:2]}, {nil, []string{all[3], all[5]}}, {nil, nil},
	} {
		f := plan(step.only...)
		same(t, ids(f), step.want)
		for _, item := range f.Items {
			existing = append(existing, item.Site)
		}
	}
}

func TestCookieFiles(t *testing.T) {
	s := site.Site{ID: "forge", Hosts: site.Hosts{{Name: "git.example.com"}}}
	want := []browser.Cookie{
		{Name: "sid", Value: "007", Domain: "git.example.com", Path: "/", HTTPOnly: true, Secure: true},
		{Name: "empty", Domain: ".example.com", Path: "/app", Expires: 4102444800},
	}
	netscape, now := sample(t, "cookies.txt"), time.Unix(2e9, 0)
	for _, text := range []string{
		netscape, strings.ReplaceAll(netscape, "\n", "\r\n"), strings.ReplaceAll(netscape, "\t\n", "\n"), netscape + ".com\tTRUE\t/\tFALSE\t0\ta\tb\n",
		sample(t, "storage-state.json"), sample(t, "cookie-editor.json"), `{"session": {"cookies":` + sample(t, "cookie-editor.json") + "}}",
	} {
		got, err := Cookies([]byte(text), s, now)
		same(t, err, nil)
		same(t, got.State.Cookies, want)
		if strings.Contains(text, "origins") {
			same(t, got.State.Origins, []page.OriginState{{Origin: "https://git.example.com", Local: page.Items{"token": "t"}}})
		}
	}
	s.SSOHosts = site.Hosts{{Name: "id.example.com"}}
	got, _ := Cookies([]byte(netscape), s, now)
	same(t, got.State.Cookies, want[:1])
	_, err := Cookies([]byte(netscape), site.Site{ID: "x", Hosts: site.Hosts{{Name: "x.example"}}}, now)
	same(t, strings.Contains(err.Error(), "no cookie for x"), true)
}

func TestWorkbenchManifest(t *testing.T) {
	f := read(t, sample(t, "workbench.json"))
	same(t, string(f.Items[0].Site.YAML()), `id: ledger
login_url: https://id.example.net/in
hosts: [books.example.com]
sso_hosts: [id.example.net]
app_hosts: [".example.com", ".books.example.com"]
approval: never
attempts: {per_hour: 6, cooldown: 10m}
timeout: 40s
session:
  probe: {path: https://books.example.com/me, alive: [200]}
  dead: {status: [302], redirect_to: /in}
steps:
  - {goto: https://id.example.net/in}
  - {click: "text=Accept", optional: true, timeout: "800ms"}
  - {fill: "#u", value: "{{cred:user}}"}
  - {fill: "#p", value: "{{cred:password}}"}
  - {press: Enter}
  - {wait_url: /home}
`)
	same(t, len(f.Items[0].Notes), 2)
	f, _ = Read([]byte(sample(t, "workbench.json")), Options{ID: "books", Username: "ada"})
	same(t, []string{f.Items[0].Site.ID, f.Items[0].Site.Steps[2].Value}, []string{"books", "{{cred:username}}"})
}

func TestClawVault(t *testing.T) {
	with := func(passphrase string) Options {
		return Options{Passphrase: func() (secret.Value, error) { return secret.New([]byte(passphrase)), nil }}
	}
	_, err := Read([]byte(sample(t, "1claw.json")), with("wrong"))
	same(t, strings.Contains(err.Error(), "wrong passphrase"), true)
	f, err := Read([]byte(sample(t, "1claw.json")), with("pässphrase of 1claw "))
	same(t, err, nil)
	same(t, f.Plan([]site.Site{{ID: "wiki", LoginURL: "https://elsewhere.example"}}, nil), nil)
	same(t, ids(f), []string{"wiki-2", "club"})
	same(t, logins(f), []string{"https://wiki.example/in||a\t\"b ", "https://club.example/in|ada@example.com|made"})
	club := f.Items[1]
	same(t, f.Items[0].Site.Hosts.Strings(), []string{"wiki.example"})
	same(t, []any{club.Site.Signup.Email, club.Site.Signup.Password.Length, club.Site.Signup.Fields}, []any{"ada@example.com", 12, site.Fields{{Selector: "#a", Value: "1"}}})
	same(t, []string{club.Site.Captures[0].ID, club.Site.Captures[0].Steps[0].Click, open(club.Keys[0])}, []string{"club-key", "#new", "k-123"})
}

func FuzzRead(f *testing.F) {
	names, _ := filepath.Glob("testdata/*.*")
	for _, name := range names {
		f.Add(sample(f, filepath.Base(name)))
	}
	f.Add(`{"entries":[{"id":"a","loginUrl":"https://a.example"}],"registrations":[{"id":"a"}],"captures":[{"id":"b","loginUrl":"https://a.example"}]}`)
	f.Fuzz(func(t *testing.T, text string) {
		_, _ = Cookies([]byte(text), site.Site{Hosts: site.Hosts{{Name: "git.example.com"}}}, time.Now())
		file, err := Read([]byte(text), Options{Passphrase: func() (secret.Value, error) { return secret.Value{}, nil }})
		if err != nil {
			file = &File{}
			_ = file.readClawPlain([]byte(text))
		}
		same(t, file.Plan(nil, nil), nil)
		seen := map[string]bool{}
		for _, item := range file.Items {
			same(t, []any{item.Site.Normalize(), seen[item.Site.ID]}, []any{nil, false})
			seen[item.Site.ID] = true
		}
	})
}
