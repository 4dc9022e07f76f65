package cleanroom

import (
	"bytes"
	"compress/zlib"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"html"
	"maps"
	"math/rand/v2"
	"net/url"
	"slices"
	"testing"
	"unicode/utf16"

	"pgregory.net/rapid"
)

var encoders = map[string]func(string) string{
	"query":      url.QueryEscape,
	"path":       url.PathEscape,
	"html":       html.EscapeString,
	"hex":        func(s string) string { return hex.EncodeToString([]byte(s)) },
	"base64":     func(s string) string { return base64.StdEncoding.EncodeToString([]byte("ada:" + s)) },
	"base64 url": func(s string) string { return "v1" + base64.RawURLEncoding.EncodeToString([]byte(s+"!")) },
	"json":       func(s string) string { text, _ := json.Marshal(map[string]string{"pw": s}); return string(text) },
	"ascii":      func(s string) string { return fmt.Sprintf("%+q", s) },
}

func TestASecretIsFoundUnderAnyTwoEncodings(t *testing.T) {
	names := slices.Sorted(maps.Keys(encoders))
	rapid.Check(t, func(t *rapid.T) {
		plain := rapid.StringOfN(rapid.RuneFrom([]rune(`abcXYZ019 +&%/"\<é密`)), 8, 30, -1).Draw(t, "secret")
		text := plain
		for _, name := range rapid.SliceOfN(rapid.SampledFrom(names), 0, 2).Draw(t, "encodings") {
			text = encoders[name](text)
		}
		if !holds([]byte("x="+text+";y"), []byte(plain), deepestEncoding) {
			t.Fatalf("not found in %s", text)
		}
	})
}

func TestASecretIsFoundInTheFormsThatFrameworksUse(t *testing.T) {
	const plain = "pässword, really"
	var zipped bytes.Buffer
	w := zlib.NewWriter(&zipped)
	_, _ = w.Write([]byte(encoders["ascii"](plain)))
	_ = w.Close()
	var wide, latin []byte
	for _, unit := range utf16.Encode([]rune(plain)) {
		wide, latin = append(wide, byte(unit), byte(unit>>8)), append(latin, byte(unit))
	}
	for name, text := range map[string]string{
		"a compressed, signed session": "." + base64.RawURLEncoding.EncodeToString(zipped.Bytes()) + ".signature",
		"UTF-16 in base64":             base64.StdEncoding.EncodeToString(wide),
		"btoa":                         base64.StdEncoding.EncodeToString(latin),
		"a Python cookie":              `"p\303\244ssword\054 really"`,
	} {
		if !holds([]byte(text), []byte(plain), deepestEncoding) {
			t.Errorf("%s: not found", name)
		}
	}
}

func TestATokenIsNotTakenForASecret(t *testing.T) {
	random := rand.NewChaCha8([32]byte{})
	for range 200 {
		token := make([]byte, 300)
		_, _ = random.Read(token)
		if holds([]byte(base64.StdEncoding.EncodeToString(token)), []byte("hunter22"), deepestEncoding) {
			t.Fatalf("found in %x", token)
		}
	}
}

func FuzzHolds(f *testing.F) {
	f.Add([]byte(`%7B"a":"\u00e9\x41\101"&amp;eJwLSQEAAPcAmQ`), []byte("secret"))
	f.Fuzz(func(t *testing.T, text, plain []byte) {
		if !holds(append(text, plain...), plain, deepestEncoding) {
			t.Fatal("not found in the open")
		}
		holds(text, plain, deepestEncoding)
	})
}
