package harness

import (
	"bytes"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"unicode/utf16"
)

// AssertHidden fails the test if a secret, plain or encoded, is in a byte that an
// agent received, a log, a running process's arguments or environment, or a file
// under Home or in a browser's profile.
func (u *Usher) AssertHidden(secrets ...string) {
	u.t.Helper()
	u.AssertNotReceived(secrets...)
	u.search("the logs", u.output.bytes(), secrets)
	if u.running() != nil {
		for _, p := range u.Processes() {
			u.search(fmt.Sprintf("the arguments or environment of %.60s", p.Args), []byte(p.Args+procFile(p.PID, "environ")), secrets)
		}
	}
	for _, dir := range []string{u.Home, u.Temp} {
		// A running browser makes and removes files, so one that cannot be read is passed over.
		check(u.t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
			if err == nil && entry.Type().IsRegular() {
				data, _ := os.ReadFile(path)
				u.search(path, data, secrets)
			}
			return nil
		}))
	}
}

var compressed = regexp.MustCompile(`(?i)\r\n(content-encoding|sec-websocket-extensions):`)

// AssertNotReceived checks only what agents received. It suits a session cookie,
// which a browser's profile may hold.
func (u *Usher) AssertNotReceived(secrets ...string) {
	u.t.Helper()
	received := u.Received()
	if compressed.Match(received) {
		u.t.Error("the server compressed an answer, which therefore cannot be searched")
	}
	u.search("what agents received", received, secrets)
}

func (u *Usher) search(place string, data []byte, secrets []string) {
	u.t.Helper()
	for _, secret := range secrets {
		if how := Find(data, secret); how != "" {
			u.t.Errorf("%q is in %s (%s)", secret, place, how)
		}
	}
}

// Find names an encoding in which data holds the secret, or returns "".
func Find(data []byte, secret string) string {
	for _, e := range encodings(secret) {
		if bytes.Contains(data, []byte(e.text)) {
			return e.name
		}
	}
	// Encoders disagree on what to escape, so the data is decoded instead.
	if bytes.Contains(unescape(data), []byte(strings.ReplaceAll(secret, "+", " "))) {
		return "URL-encoded"
	}
	return ""
}

// unescape decodes every %XX, passes over any other %, and makes each + a space.
func unescape(data []byte) []byte {
	out := make([]byte, 0, len(data))
	for i := 0; i < len(data); i++ {
		c := [1]byte{data[i]}
		if c[0] == '%' && i+2 < len(data) {
			if n, _ := hex.Decode(c[:], data[i+1:i+3]); n == 1 {
				i += 2
			}
		}
		if c[0] == '+' {
			c[0] = ' '
		}
		out = append(out, c[0])
	}
	return out
}

type encoding struct{ name, text string }

func encodings(secret string) []encoding {
	query := url.QueryEscape(secret)
	quoted, _ := json.Marshal(secret) // a string always marshals
	var wide []byte
	for _, unit := range utf16.Encode([]rune(secret)) {
		wide = append(wide, byte(unit), byte(unit>>8))
	}
	all := []encoding{
		{"plain", secret},
		{"JSON", string(quoted[1 : len(quoted)-1])},
		{"JSON", strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(secret)},
		{"hex", hex.EncodeToString([]byte(secret))},
		{"UTF-16", string(wide)},
	}
	// Inside a longer base64 text, such as a posted form, a value starts at one of three offsets.
	for _, text := range []string{secret, query} {
		for skip := 0; skip < 3 && len(text)-skip >= 6; skip++ {
			whole := []byte(text[skip : skip+(len(text)-skip)/3*3])
			all = append(all, encoding{"base64", base64.StdEncoding.EncodeToString(whole)}, encoding{"base64", base64.URLEncoding.EncodeToString(whole)})
		}
	}
	return all
}
