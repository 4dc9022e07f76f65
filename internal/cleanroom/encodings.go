package cleanroom

import (
	"bytes"
	"compress/flate"
	"encoding/base64"
	"encoding/hex"
	"html"
	"io"
	"iter"
	"regexp"
	"strconv"
	"unicode/utf16"
	"unicode/utf8"
)

// deepestEncoding is how many encodings, one inside another, are undone: enough
// for JSON in zlib in base64 in a percent-encoded cookie.
const deepestEncoding = 4

// holds reports whether text has plain in it, under up to depth encodings.
func holds(text, plain []byte, depth int) bool {
	if bytes.Contains(text, plain) {
		return true
	}
	if depth == 0 || len(text) < min(len(plain), 16) {
		return false
	}
	for decoded := range decodings(text, utf8.RuneCount(plain)) {
		if !bytes.Equal(decoded, text) && holds(decoded, plain, depth-1) {
			return true
		}
	}
	return false
}

var (
	percentEscape = regexp.MustCompile(`%[[:xdigit:]]{2}`)
	// JSON's and JavaScript's escapes, and the octal ones of Python's cookies.
	slashEscapes = regexp.MustCompile(`(?:[\\%]u[[:xdigit:]]{4})+|\\x[[:xdigit:]]{2}|\\[0-3][0-7]{2}|\\.`)
	// The headers of gzip, and of zlib at each level.
	deflateHeaders = map[string]int{"\x1f\x8b": 10, "\x78\x01": 2, "\x78\x5e": 2, "\x78\x9c": 2, "\x78\xda": 2}
)

// decodings yields what text may stand for. Runs too short for shortest characters are skipped.
func decodings(text []byte, shortest int) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		if !utf8.Valid(text) || bytes.IndexByte(text, 0) >= 0 {
			for _, decoded := range binaryDecodings(text) {
				if !yield(decoded) {
					return
				}
			}
		}
		if bytes.ContainsAny(text, "%+") && (!yield(unpercent(text)) || !yield(unpercent(bytes.ReplaceAll(text, []byte("+"), []byte(" "))))) {
			return
		}
		if bytes.ContainsAny(text, `\%`) && !yield(slashEscapes.ReplaceAllFunc(text, unescape)) {
			return
		}
		if bytes.IndexByte(text, '&') >= 0 && !yield([]byte(html.UnescapeString(string(text)))) {
			return
		}
		// Other text may run into the encoded part, so each alignment is tried.
		for run := range runs(text, base64Alphabet, shortest*4/3) {
			run = bytes.ReplaceAll(bytes.ReplaceAll(run, []byte("-"), []byte("+")), []byte("_"), []byte("/"))
			for skip := range min(4, len(run)) {
				decoded, _ := base64.RawStdEncoding.AppendDecode(nil, run[skip:]) // a ragged end leaves the rest decoded
				if !yield(decoded) {
					return
				}
			}
		}
		for run := range runs(text, hexAlphabet, shortest*2) {
			for skip := range 2 {
				if decoded, _ := hex.AppendDecode(nil, run[skip:]); !yield(decoded) {
					return
				}
			}
		}
	}
}

var (
	base64Alphabet = alphabet("ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/-_")
	hexAlphabet    = alphabet("0123456789abcdefABCDEF")
)

func alphabet(letters string) *[256]bool {
	var has [256]bool
	for _, letter := range []byte(letters) {
		has[letter] = true
	}
	return &has
}

// runs yields each stretch of at least shortest bytes that are all in an alphabet.
func runs(text []byte, in *[256]bool, shortest int) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		for start := 0; start < len(text); start++ {
			end := start
			for end < len(text) && in[text[end]] {
				end++
			}
			if end-start >= max(2, shortest) && !yield(text[start:end]) {
				return
			}
			start = end
		}
	}
}

func unpercent(text []byte) []byte {
	return percentEscape.ReplaceAllFunc(text, func(escape []byte) []byte {
		decoded, _ := hex.AppendDecode(nil, escape[1:])
		return decoded
	})
}

func unescape(escape []byte) []byte {
	if len(escape) >= 6 && escape[1] == 'u' {
		var units []uint16
		for ; len(escape) > 0; escape = escape[6:] {
			unit, _ := strconv.ParseUint(string(escape[2:6]), 16, 16)
			units = append(units, uint16(unit))
		}
		return []byte(string(utf16.Decode(units)))
	}
	if plain, err := strconv.Unquote(`"` + string(escape) + `"`); err == nil {
		return []byte(plain)
	}
	return escape[1:]
}

// binaryDecodings reads bytes as compressed, as UTF-16, and as the Latin-1 that btoa takes.
func binaryDecodings(raw []byte) [][]byte {
	if skip := deflateHeaders[string(raw[:min(2, len(raw))])]; skip > 0 && len(raw) > skip {
		inflated, _ := io.ReadAll(io.LimitReader(flate.NewReader(bytes.NewReader(raw[skip:])), 1<<20))
		return [][]byte{inflated}
	}
	// Random bytes, such as a token's, are neither; reading them as text would only multiply the work.
	zeros, ascii := bytes.Count(raw, []byte{0}), 0
	latin := make([]byte, 0, len(raw))
	for _, b := range raw {
		if b >= ' ' && b < 0x7f {
			ascii++
		}
		if b != 0 {
			latin = utf8.AppendRune(latin, rune(b))
		}
	}
	if (ascii+zeros)*10 < len(raw)*6 {
		return nil
	}
	return [][]byte{latin}
}
