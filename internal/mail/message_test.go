package mail

import (
	"errors"
	"strings"
	"testing"

	"usher/internal/site"
)

var forge = site.Site{
	LoginURL: "https://git.example.com/login", Username: "ada@home.example", Hosts: site.Hosts{{Name: "git.example.com"}},
	Mail: site.Mail{LinkPath: "/user/activate"},
}

const envelope = "From: Forge <no-reply@mail.example.com>\r\nTo: Ada <ADA@home.example>\r\n"

func TestWhoseMailCounts(t *testing.T) {
	const to, results = "\r\nTo: ada@home.example\r\n", envelope + "Authentication-Results: mx.home.example; "
	for header, want := range map[string]error{
		envelope: nil,
		`From: "no-reply@example.com" <eve@evil.example>` + to:                             errSender,
		"From: eve@example.com.evil.example" + to:                                          errSender,
		"From: eve@notexample.com" + to:                                                    errSender,
		`From: "a@example.com"@evil.example` + to:                                          errSender,
		"From: a@example.com, eve@evil.example" + to:                                       errSender,
		envelope + "From: eve@evil.example\r\n":                                            errSender,
		"From: a@example.com\r\nTo: \"ada@home.example\" <bob@home.example>\r\n":           errRecipient,
		"From: a@example.com\r\nDelivered-To: ada@home.example\r\n":                        nil,
		results + "dkim=pass; spf=fail; dmarc=pass (not dmarc=fail)\r\n":                   nil,
		results + "dkim=fail; dkim=pass; dmarc=pass\r\n":                                   nil,
		results + "dkim=FAIL header.d=example.com\r\n":                                     errForged,
		results + "dkim=pass;\r\n dmarc=fail\r\nAuthentication-Results: x; dmarc=pass\r\n": errForged,
	} {
		if _, err := parse([]byte(header+"\r\nHello"), forge); !errors.Is(err, want) {
			t.Errorf("%q: got %v, want %v", header, err, want)
		}
	}
}

const (
	asText = "Content-Type: text/plain; charset=utf-8\r\n\r\n"
	asHTML = "Content-Type: text/html; charset=utf-8\r\n\r\n"
)

func TestCodes(t *testing.T) {
	for rest, want := range map[string]string{
		asText + "Your code is 042917. It expires in 10 minutes.\n\n© 2026 Forge, 1600 Main St, CA 94043":                          "042917",
		asText + "Use 482913 to sign in. This code is for order #778812.":                                                          "482913",
		asText + "Sign-in from 203.0.113.9 on 2026-01-02 at 10:15.\nYour PIN: 4821":                                                "4821",
		asText + "Enter this:\n\n  123 456\n\nor open https://git.example.com/c/999999":                                            "123456",
		asText + "Your confirmation code is below\n\nK7Q-X2M\n\nTHANKS":                                                            "K7Q-X2M",
		asText + "您的验证码是738291，请勿泄露":                                                                                               "738291",
		"Subject: =?utf-8?b?NTUxMjA0IGlzIHlvdXIgY29kZQ==?=\r\n\r\nSee above.":                                                      "551204",
		asHTML + "<style>p{color:#333333}</style><p>Code</p><b>91</b><b>82</b>73<p>Call 555-010-9999</p>":                          "918273",
		"Content-Type: text/plain; charset=iso-8859-1\r\nContent-Transfer-Encoding: quoted-printable\r\n\r\nC=F3digo: 66=\r\n1209": "661209",
		"Content-Type: multipart/alternative; boundary=b\r\n\r\n--b\r\n" + asText + "See HTML\r\n--b\r\nContent-Transfer-Encoding: base64\r\n" +
			asHTML + "PHA+Q29kZTogMzMwMTk4PC9wPg==\r\n--b--\r\n": "330198",
		asText + "Welcome! 250000 people joined in 2025.": "",
		asText + "Code: 111222\nCode: 333444":             "",
	} {
		m, err := parse([]byte(envelope+rest), forge)
		if got, _ := m.code(); got != want || err != nil {
			t.Errorf("%q: got %q, %v; want %q", rest, got, err, want)
		}
	}
}

func TestLinks(t *testing.T) {
	const good = "https://git.example.com/user/activate?code=a1&u=2"
	for rest, want := range map[string]string{
		asText + "Help: https://git.example.com/user/activate\nOpen (" + good + ").":                                           good,
		asHTML + `<a href="https://git.example.com/">Forge</a><a href="` + strings.Replace(good, "&", "&amp;", 1) + `">Go</a>`: good,
		"Content-Transfer-Encoding: quoted-printable\r\n\r\nhttps://git.example.com/user/act=\r\nivate?code=3Da1&u=3D2":        good,
		asText + `https://git.example.com/user/reset?code=1 https://evil.example/user/activate https://git.example.com@evil.example/user/activate
			http://git.example.com/user/activate https://git.example.com/user/activate/../reset https://git.example.com/user/activate/%2e%2E/reset
			https://git.example.com/user/activate\..\reset https://git.example.com:8443/user/activate https://git.example.com/#/user/activate`: "",
	} {
		m, err := parse([]byte(envelope+rest), forge)
		if got, _ := m.link(forge); got != want || err != nil {
			t.Errorf("%q: got %q, %v; want %q", rest, got, err, want)
		}
	}
}

func FuzzMessage(f *testing.F) {
	f.Add(asHTML + `<a href="https://git.example.com/user/activate?a">Code: 123456</a>`)
	f.Fuzz(func(t *testing.T, rest string) {
		m, _ := parse([]byte(envelope+rest), forge)
		_, _ = m.code()
		if link, err := m.link(forge); err == nil && !strings.HasPrefix(link, "https://git.example.com/") {
			t.Fatalf("followed %s", link)
		}
	})
}
