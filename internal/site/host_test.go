package site

import (
	"fmt"
	"net/url"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func hosts(t fataler, list string) Hosts {
	t.Helper()
	hs, err := ParseHosts(strings.Fields(list))
	same(t, err, nil)
	return hs
}

func at(t fataler, raw string) *url.URL {
	t.Helper()
	u, err := url.Parse(raw)
	same(t, err, nil)
	return u
}

func TestMatch(t *testing.T) {
	for _, c := range []struct{ entry, yes, no string }{
		{"example.com", "https://example.com http://example.com:80 wss://EXAMPLE.com.:443/x https://evil.test@example.com https://ｅxample。com",
			"https://example.com:8443 http://example.com:443 https://www.example.com https://example.com.evil.test https://notexample.com " +
				"https://example.com@evil.test https://evil.test/example.com https://evil.test#@example.com ftp://example.com " +
				"blob:https://example.com/1 about:blank //example.com https://example.com.. https://еxample.com https://example.com:65979 https://xn--example-.com"},
		{"https://example.com/", "https://example.com:443 https://example.com:0443", "http://example.com ws://example.com http://example.com:443"},
		{"example.com:8443", "https://example.com:8443 http://example.com:8443", "https://example.com"},
		{".example.com", "https://example.com https://a.b.example.com", "https://badexample.com https://a.example.com:1 https://.example.com"},
		{".amazonaws.com", "https://signin.amazonaws.com", "https://stranger.s3.amazonaws.com"},
		{"ada.github.io", "https://ada.github.io", "https://eve.github.io"},
		{"Bücher.example", "https://xn--bcher-kva.example https://BÜCHER.example", "https://bucher.example"},
		{"faß.de", "https://xn--fa-hia.de", "https://fass.de"},
		{"my_nas", "http://MY_NAS", "http://my-nas"},
		{"127.0.0.1:3000", "http://127.1:3000 http://0x7f.0.0.1:3000 http://2130706433:3000 http://0177.0.0.01.:3000",
			"http://localhost:3000 http://127.0.0.1:3001 http://127.0.0.1 http://[::ffff:127.0.0.1]:3000 http://127.0.0.1.evil.test:3000"},
		{"[0:0::1]:8080", "http://[::1]:8080 http://[::0:1]:8080", "http://[::2]:8080 http://[::1] http://[::1%25lo]:8080"},
		{"::1", "http://[::1]", "http://[::1]:1"},
	} {
		for want, urls := range map[bool]string{true: c.yes, false: c.no} {
			for raw := range strings.FieldsSeq(urls) {
				if hosts(t, c.entry).Match(at(t, raw)) != want {
					t.Errorf("%s matches %s: want %v", c.entry, raw, want)
				}
			}
		}
	}
	list := hosts(t, "https://a.example b.example c.example:81")
	same(t, []bool{list.MatchAddr("A.example.", 443), list.MatchAddr("b.example", 80), list.MatchAddr("c.example", 81), list.MatchName("c.example")},
		[]bool{true, true, true, true})
	same(t, []bool{list.MatchAddr("a.example", 80), list.MatchAddr("c.example", 443), list.MatchName("x.c.example"), list.Match(nil), Hosts{{}}.MatchName("")},
		make([]bool, 5))
}

func TestRefusedHosts(t *testing.T) {
	for _, text := range append(strings.Fields(`* *.example.com com .com co.uk .co.uk. github.io .GitHub.io https://.github.io .lan .10.0.0.1
		example.com/login ada@example.com example.com:0 example.com:65536 example.com:x ftp://example.com ..example.com a..b
		1.2.3.4.5 256.0.0.1 1.2.3.08 example.1 [::1 [1.2.3.4] fe80::1%eth0 a,b.example ex%61mple.com`), "", ".", "a b", "\xe4.example") {
		if h, err := ParseHost(text); err == nil {
			t.Errorf("%q was read as %v", text, h)
		}
	}
}

func TestBareHostAlsoMeansTheLoginPort(t *testing.T) {
	s := parseOne(t, "{id: a, login_url: 'https://git.example.com:8443/', hosts: [.example.com, other.example]}")
	for raw, want := range map[string]bool{
		"https://git.example.com:8443": true, "https://git.example.com": true,
		"https://wiki.example.com:8443": false, "https://other.example:8443": false, "https://git.example.com:8444": false,
	} {
		same(t, fmt.Sprint(raw, s.MayType(at(t, raw))), fmt.Sprint(raw, want))
	}
}

func TestMayType(t *testing.T) {
	s := parseOne(t, minimal+"hosts: [git.example.com, 'localhost:1', 10.0.0.1, 8.8.8.8]\nsso_hosts: [id.example]\napp_hosts: [app.example]")
	for raw, want := range map[string][2]bool{ // without and with allow_http
		"https://git.example.com": {true, true}, "https://id.example": {true, true}, "http://localhost:1": {true, true},
		"http://git.example.com": {false, true}, "http://10.0.0.1": {false, true}, "http://8.8.8.8": {}, "https://app.example": {},
	} {
		for i, allow := range []bool{false, true} {
			s.AllowHTTP = allow
			same(t, fmt.Sprint(raw, allow, s.MayType(at(t, raw))), fmt.Sprint(raw, allow, want[i]))
		}
	}
}

func TestOriginsAndSites(t *testing.T) {
	same(t, Origin(at(t, "HTTPS://u:p@Example.COM.:443/a?b")), "https://example.com")
	same(t, Origin(at(t, "http://[::FFFF:127.0.0.1]:81")), "http://[::ffff:7f00:1]:81")
	same(t, Origin(at(t, "data:text/html,x")), "")
	same(t, []bool{SameSite("a.example.co.uk", "B.example.co.uk"), IsLoopback("app.localhost."), IsLoopback("[::1]"), IsLoopback("0x7f.9")},
		[]bool{true, true, true, true})
	same(t, []bool{SameSite("a.github.io", "b.github.io"), SameSite("10.0.0.1", "11.0.0.1"), SameSite("", ""), IsLoopback("localhost.evil.test"), IsLoopback("0.0.0.0")},
		make([]bool, 5))
}

func TestAccount(t *testing.T) {
	account := func(login, user string) string { return Site{LoginURL: login, Username: user}.Account() }
	same(t, account("https://WWW.example.com.:443/a", "Ada"), account("https://example.com/b?c", "ada"))
	same(t, account("http://127.1:3000", "ada"), account("http://localhost:3000", "ada"))
	same(t, account("http://localhost:3000", "ada") == account("http://localhost:3001", "ada"), false)
	same(t, account("https://example.com", "ada") == account("https://example.com", "bob"), false)
}

func TestReached(t *testing.T) {
	s := parseOne(t, minimal+"app_hosts: [app.example]")
	for _, c := range []struct {
		want, url string
		reached   bool
	}{
		{"/home", "https://app.example/home/1?x", true}, {"/home", "https://evil.example/home", false},
		{"/home", "https://app.example/?next=/home", false}, {"https://app.example/", "https://git.example.com/", false},
		{"/#/inbox", "https://app.example/#/login", false}, {"/#/inbox", "https://app.example/#/inbox/1", true},
	} {
		same(t, fmt.Sprint(c, s.Reached(c.want, at(t, c.url))), fmt.Sprint(c, c.reached))
	}
}

func TestEverySpellingOfAnAddressIsOneHost(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		addr, count := rapid.Uint32().Draw(t, "address"), rapid.IntRange(1, 4).Draw(t, "parts")
		var parts []string
		for i := range count {
			part := addr >> (24 - 8*i) & 255
			if i == count-1 {
				part = addr << (8 * i) >> (8 * i)
			}
			parts = append(parts, fmt.Sprintf(rapid.SampledFrom([]string{"%d", "0%o", "0x%x", "0X00%X"}).Draw(t, "base"), part))
		}
		name, err := CanonicalName(strings.Join(parts, "."))
		same(t, []any{name, err}, []any{fmt.Sprintf("%d.%d.%d.%d", byte(addr>>24), byte(addr>>16), byte(addr>>8), byte(addr)), nil})
	})
}

func TestOnlyTheDomainAndItsSubdomainsMatch(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		label := rapid.StringMatching(`[a-w][a-z0-9]{0,8}`)
		domain, other := label.Draw(t, "domain")+".example", label.Draw(t, "other")
		entry := hosts(t, "."+domain)
		same(t, entry.Match(at(t, "https://"+strings.ToUpper(other+"."+domain)+".")), true)
		for _, trick := range []string{other + domain, domain + "." + other, domain + "@" + other, other + "/." + domain, other + "?." + domain} {
			same(t, entry.Match(at(t, "https://"+trick)), false)
		}
	})
}

func FuzzHost(f *testing.F) {
	for _, seed := range []string{"example.com", "https://.bücher.example:8443", "[::ffff:1.2.3.4]:80", "0x7f.1", "http://a.b.:80/"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		h, err := ParseHost(text)
		if err != nil {
			return
		}
		same(t, hosts(t, h.String()), Hosts{h})
		own := Host{Scheme: h.Scheme, Name: h.Name, Port: h.Port}
		if own.Scheme == "" {
			own.Scheme = "https"
		}
		same(t, Hosts{h}.Match(at(t, own.String())), true)
		same(t, Hosts{h}.MatchName("x"+h.Name), false)
	})
}

func TestCheckKey(t *testing.T) {
	for chord, want := range map[string]bool{"enter": true, "Esc": true, "shift+CTRL+a": true, "cmd++": true, "Space": true, "é": true,
		"Control+": false, "F13": false, "a+b": false, "\xff": false} {
		same(t, []any{chord, CheckKey(chord) == nil}, []any{chord, want})
	}
}
