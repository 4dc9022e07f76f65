package site

import (
	"encoding/json"
	"encoding/pem"
	"net/http/httptest"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"
	"pgregory.net/rapid"
)

const minimal = "id: forge\nlogin_url: https://git.example.com/login\n"

type fataler interface {
	Helper()
	Fatalf(string, ...any)
}

func parseOne(t fataler, source string) Site {
	t.Helper()
	sites, err := Parse([]byte(source), ".")
	if err != nil || len(sites) != 1 {
		t.Fatalf("got %d sites, %v from\n%s", len(sites), err, source)
	}
	return sites[0]
}

func same(t fataler, got, want any) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Fatalf("got  %+v\nwant %+v", got, want)
	}
}

func forge(t fataler) string {
	data, err := os.ReadFile("testdata/forge.yaml")
	same(t, err, nil)
	return string(data)
}

func TestEverySettingIsRead(t *testing.T) {
	s := parseOne(t, forge(t))
	same(t, s.Fields, Fields{{"#zone", "Zürich"}, {"#account", "0123"}})
	same(t, s.Attempts, Attempts{4, 0})
	same(t, s.Steps[1], Step{Click: "text=Use a password", Optional: true, Timeout: Duration(1500 * time.Millisecond)})
	same(t, s.Steps[3].Parts(), []Part{{Slot: "pin"}, {Text: "-"}, {Slot: "password"}})
	same(t, s.Steps[0].Limit(), DefaultStepTimeout)
	same(t, s.Secrets["pin"].Limit(), time.Minute)
	same(t, s.Slots(), []string{"api_key", "password", "pin", "totp"})
	same(t, s.Session.Dead, &Dead{[]int{401, 303}, "/user/login"})
	same(t, s.Inject, &Inject{Header: "X-Api-Key", Slot: "api_key", Hosts: hosts(t, "git.example.com app.example.com")})
	same(t, s.Captures[0].Inject.Prefix, "token ")
	same(t, s.Signup.Password, PasswordPolicy{Length: 20, Upper: new(false), Symbols: new(""), Rules: "max-consecutive: 2"})
}

func TestDefaults(t *testing.T) {
	s := parseOne(t, minimal+"attempts: {cooldown: 1m}\ninject: {basic: true}\nsignup: {url: /join, email: ada@example.com}\n"+
		"captures: [{id: key, url: /keys, value: {selector: code}}]")
	same(t, string(s.YAML()), `id: forge
login_url: https://git.example.com/login
username: ada@example.com
hosts: [https://git.example.com]
approval: never
attempts: {per_hour: 6, cooldown: 1m}
timeout: 1m
inject:
  header: Authorization
  basic: true
  slot: password
  hosts: [https://git.example.com]
signup: {url: https://git.example.com/join, email: ada@example.com}
captures:
  - id: key
    url: https://git.example.com/keys
    value: {selector: code}
    inject: {header: Authorization, prefix: "Bearer ", hosts: [https://git.example.com]}
`)
	same(t, s.Senders(), []string{"example.com"})
	same(t, s.Recipient(), "ada@example.com")
}

func roundTrip(t fataler, s Site) {
	t.Helper()
	data, err := json.MarshalIndent(s, "", "\t")
	same(t, err, nil)
	var stored Site
	same(t, json.Unmarshal(data, &stored), nil)
	for _, again := range []Site{stored, parseOne(t, string(data)), parseOne(t, string(s.YAML()))} {
		same(t, string(again.YAML()), string(s.YAML()))
		same(t, again.Version(), s.Version())
	}
}

func TestShownSitesApplyAgain(t *testing.T) {
	roundTrip(t, parseOne(t, forge(t)))
	awkward := rapid.OneOf(rapid.String(), rapid.StringMatching(`[-a1:#'"\\ ,\[\]{}?&*!|>%@~.\n\t/]{0,6}`),
		rapid.SampledFrom([]string{"0123", "1e3", "null", "~", "No", "0x1F", "1_000", "12:30", "---", "2024-01-02", "<<", ".inf"}))
	rapid.Check(t, func(t *rapid.T) {
		s := parseOne(t, minimal)
		s.Fields = Fields{{"#a" + awkward.Draw(t, "key"), awkward.Draw(t, "value")}}
		s.Secrets = map[string]Source{"pin": {Command: []string{"x", awkward.Draw(t, "argument")}}}
		s.Username = awkward.Draw(t, "username")
		if s.Normalize() == nil {
			roundTrip(t, s)
		}
	})
}

func TestNumbersKeepTheirSpelling(t *testing.T) {
	for _, number := range []string{"0123", "1.10", "1e3", "0x1F", "1_000", "+49", "true", "No", "123456789012345678901234567890"} {
		s := parseOne(t, minimal+"username: "+number+"\nfields: {\"#n\": "+number+"}")
		same(t, []string{s.Username, s.Fields[0].Value}, []string{number, number})
	}
	same(t, parseOne(t, `{"id": 7, "login_url": "https:\/\/a.example", "username": 1.10}`).Username, "1.10")
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	source := forge(t)
	wide, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(source)
	for _, variant := range []string{
		"\ufeff" + source, wide, strings.ReplaceAll(source, "\n", "\r\n"), strings.ReplaceAll(source, "\n", "\r"),
		strings.ReplaceAll(source, "\n", "  \n\n"), "# mine\n---\n" + source + "...\n", "%YAML 1.2\n---\n" + source + "---\n",
		"$schema: site.schema.json\n" + source,
	} {
		same(t, parseOne(t, variant), parseOne(t, source))
	}
	same(t, parseOne(t, minimal+"hosts: git.example.com, b.example.com").Hosts, hosts(t, "git.example.com b.example.com"))
}

func TestSeveralSites(t *testing.T) {
	a, b := "{id: a, login_url: 'https://a.example'}", "{id: b, login_url: 'https://a.example'}"
	for _, source := range []string{
		a + "\n---\n" + b, "---\n" + a + "\n---\n---\n# none\n---\n" + b, "- " + a + "\n- " + b, "sites: [" + a + ", " + b + "]",
		"- &base " + a + "\n- <<: *base\n  id: b",
		`[{"id":"a","login_url":"https://a.example"},{"id":"b","login_url":"https://a.example"}]`,
	} {
		sites, err := Parse([]byte(source), ".")
		if err != nil || len(sites) != 2 || sites[0].ID != "a" || sites[1].ID != "b" || sites[1].LoginURL != "https://a.example" {
			t.Errorf("%q: %+v, %v", source, sites, err)
		}
	}
}

func TestFaultsNameTheLineAndQuoteNothing(t *testing.T) {
	const capture = "captures: [{id: tok, url: /k, value: {selector: b}}]\n"
	for source, want := range map[string]string{
		"password: hunter2":                                           "line 3: password is a secret, and a site file holds none; remove it and run `usher secret set",
		"secrets: {password: hunter2}":                                "line 3: secrets.password is a secret",
		"secrets: {hunter2: }":                                        "line 3: secrets.SLOT.command is required",
		"signup: {url: /a, password: hunter2}":                        "line 3: signup.password is a secret",
		"hunter2: x":                                                  "line 3: unknown key; the keys here are id, login_url",
		"hunter2":                                                     "line 3: this is not valid YAML",
		"username: \"hunter2":                                         "line 3: a quote is not closed",
		"username: !hunter2 x":                                        "line 3: a value that starts with",
		"username: *hunter2":                                          "line 3: a value that starts with",
		"username: #hunter2":                                          "line 3: username is empty",
		"id: hunter2":                                                 "line 3: this key appears twice",
		"usernme: hunter2":                                            `line 3: unknown key "usernme"; did you mean username?`,
		"username:\u00a0ada\npin_form: true":                          "no-break spaces",
		"pinForm: true":                                               "did you mean pin_form?",
		"tls:\n\tca: hunter2":                                         "line 4: a tab",
		"pin_form: hunter2":                                           "line 3: pin_form must be true or false",
		"approval: hunter2":                                           "line 3: approval must be never, first or always",
		"attempts: {per_hour: hunter2}":                               "attempts.per_hour must be a whole number",
		"attempts: {per_hour: 0, cooldown: 0}":                        "attempts.per_hour must be at least 1",
		"attempts:\n  cooldown: 10":                                   "line 4: attempts.cooldown must be a time with its unit",
		"timeout: 2h":                                                 "timeout must be at most 15m",
		"hosts:\n- git.example.com\n- '*'":                            `line 5: hosts[2] must not use "*"`,
		"hosts: [.github.io]":                                         "public suffix",
		"hosts: [other.example.com]":                                  "line 2: login_url is on none of the site's hosts",
		"via: forge":                                                  "via must name another site",
		"tls: {ca_file: hunter2}":                                     "line 3: tls.ca_file cannot be read",
		"tls: {ca: hunter2}":                                          "tls.ca holds no certificate",
		"secrets: {password: {command: pass hunter2}}":                "command must be a list",
		"session: {probe: {path: /a, alive: [2000]}}":                 "session.probe.alive[1] must be an HTTP status",
		"session: {dead: {redirect_to: hunter2}}":                     "redirect_to must be a path",
		"mail: {from: [com]}":                                         "mail.from[1] is a public suffix",
		"mail: {to: hunter2}":                                         "mail.to must be an email address",
		"fields: {'#pin': '{{cred:pin}}'}":                            "fields[1] must not hold a placeholder",
		"inject: {header: 'a b'}":                                     "inject.header must be the name of a header",
		"inject: {slot: totp}":                                        "inject.slot must not be totp",
		"inject: {prefix: \"a\\r\\nb: c\"}":                           "inject.prefix must be one line",
		"steps:\n- goto: /\n- hover: hunter2":                         `line 5: steps[2] has an unknown key "hover"; the keys here are goto`,
		"steps:\n- {goto: /, click: a}":                               "line 4: steps[1] must have exactly one of",
		"steps:\n- click: #go":                                        `line 4: steps[1].click is empty`,
		"steps:\n- click: 'a[href'":                                   "is not a CSS selector",
		"steps:\n- click: //a":                                        "is XPath",
		"steps:\n- click: 'text={{cred:password}}'":                   "must not hold a placeholder",
		"steps:\n- goto: '/?p={{cred:password}}'":                     "must not hold a placeholder",
		"steps:\n- goto: //evil.example":                              "must be a path that starts with one /",
		"steps:\n- goto: '/\\evil.example'":                           "is not a valid URL",
		"steps:\n- goto: 'javascript://git.example.com/'":             "must be a whole URL",
		"steps:\n- wait_url: https://evil.example/":                   "line 4: steps[1].wait_url is on none of the site's hosts",
		"steps:\n- press: hunter2":                                    "steps[1].press must be one character",
		"steps:\n- fill: a":                                           "line 4: steps[1].value is required",
		"steps:\n- {click: a, value: hunter2}":                        "belongs only in a fill step",
		"steps:\n- fill: a\n  value: '{{password}}'":                  "line 5: steps[1].value has a malformed placeholder",
		"steps:\n- fill: a\n  value: {{cred:password}}":               "line 5: ",
		"steps:\n- {fill: a, value: '{{cred:username}}'}":             "the site has no username",
		capture + "steps: [{fill: a, value: '{{cred:tok}}'}]":         "line 4: steps[1].value names a captured key",
		capture + "inject: {slot: tok}":                               "names a captured key",
		"captures: [{id: password, url: /}]":                          "is the name of a slot",
		"captures: [{id: tok, url: /}]":                               "captures[1].value.selector is required",
		"signup: {url: 'https://evil.example'}":                       "signup.url is on none",
		"---\n" + minimal:                                             "line 4: id is already used on line 1",
		"---\nid: b":                                                  "line 4: login_url is required",
		"---\nid: b\nlogin_url: http://example.com":                   "line 5: login_url uses http",
		"---\nid: b\nlogin_url: https://a:hunter2@a.example":          "must not hold a user name or password",
		"---\nid: ../hunter2\nlogin_url: https://a.example":           "line 4: id must be at most 100 letters",
		"---\n{id: b, login_url: 'http://8.8.8.8', allow_http: true}": "allow_http does not cover",
		"username: caf\xe9":                                           "save it as UTF-8",
		"steps: " + strings.Repeat("[", 9999):                         "line 3: too many brackets",
	} {
		_, err := Parse([]byte(minimal+source), t.TempDir())
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") || strings.Contains(err.Error(), "\n") {
			t.Errorf("%.80q\n got %v\nwant %s", source, err, want)
		}
	}
	_, err := Parse([]byte("{\n\"id\": \"a\",\n\"loginUrl\": \"x\"}"), ".")
	same(t, err.Error(), `line 3: unknown key "loginUrl"; did you mean login_url?`)
}

func TestCAFileIsReadBesideTheSiteFileWithoutItsKey(t *testing.T) {
	server := httptest.NewTLSServer(nil)
	server.Close()
	cert := string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}))
	key := string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: []byte("key")}))
	dir := t.TempDir()
	same(t, os.WriteFile(filepath.Join(dir, "ca.pem"), []byte(key+cert), 0o600), nil)
	same(t, os.WriteFile(filepath.Join(dir, "site.yaml"), []byte(minimal+"tls: {ca_file: ca.pem}"), 0o600), nil)
	sites, err := Load(filepath.Join(dir, "site.yaml"))
	same(t, err, nil)
	same(t, sites[0].TLS, TLS{filepath.Join(dir, "ca.pem"), cert})
	roundTrip(t, sites[0])
	sites[0].TLS.CAFile = ""
	roundTrip(t, sites[0])
}

func FuzzParse(f *testing.F) {
	f.Add(forge(f))
	f.Add("- &a {id: a, login_url: 'http://[::1]:1'}\n- {<<: *a, id: b}")
	f.Fuzz(func(t *testing.T, source string) {
		sites, _ := Parse([]byte(strings.ReplaceAll(source, "ca_file", "ca")), ".")
		for _, s := range sites {
			roundTrip(t, s)
		}
	})
}
