package password

import (
	"encoding/json"
	"errors"
	"os"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"unicode"

	"pgregory.net/rapid"

	"usher/internal/site"
)

func generate(t interface{ Fatalf(string, ...any) }, policy site.PasswordPolicy, field Field, try int) (text string) {
	value, err := Generate(policy, field, try)
	if err != nil {
		t.Fatalf("%+v, try %d: %v", field, try, err)
	}
	value.Use(func(b []byte) { text = string(b) })
	return text
}

// violation judges a password against a passwordrules attribute. It shares no code with the generator.
func violation(attribute, password string) string {
	var allowed []func(rune) bool
	named := map[string]func(rune) bool{
		"lower": unicode.IsLower, "upper": unicode.IsUpper, "digit": unicode.IsDigit, "unicode": unicode.IsPrint, "ascii-printable": unicode.IsPrint,
		"special": func(r rune) bool { return unicode.IsPunct(r) || unicode.IsSymbol(r) },
	}
	for rest := attribute; strings.Contains(rest, ":"); {
		var name string
		name, rest, _ = strings.Cut(rest, ":")
		name = strings.Trim(name, "; ")
		n, met := 0, false
		for rest = strings.TrimLeft(rest, " ,"); rest != "" && rest[0] != ';'; rest = strings.TrimLeft(rest, " ,") {
			end := strings.IndexAny(rest+";", " ,;")
			class := named[rest[:end]]
			if rest[0] == '[' {
				if end = strings.IndexByte(rest, ']') + 1; strings.HasPrefix(rest[end:], "]") {
					end++
				}
				members := rest[1 : end-1]
				class = func(r rune) bool { return strings.ContainsRune(members, r) && (r != '-' || members[0] == '-') }
			}
			if n, _ = strconv.Atoi(rest[:end]); class != nil {
				allowed, met = append(allowed, class), met || strings.ContainsFunc(password, class)
			}
			rest = rest[end:]
		}
		if name == "minlength" && len(password) < n || name == "maxlength" && len(password) > n || name == "required" && !met ||
			name == "max-consecutive" && longestRun(password) > n {
			return name
		}
	}
	for _, r := range password {
		ok := len(allowed) == 0
		for _, class := range allowed {
			ok = ok || class(r)
		}
		if !ok {
			return "allowed"
		}
	}
	return ""
}

func longestRun(password string) (longest int) {
	for _, step := range []int{-1, 0, 1} {
		run := 0
		for i := range password {
			if run++; i > 0 && int(password[i])-int(password[i-1]) != step {
				run = 1
			}
			longest = max(longest, run)
		}
	}
	return longest
}

func TestTheJudgeFindsViolations(t *testing.T) {
	const rules = "minlength: 4; maxlength: 6; max-consecutive: 2; required: [-;,]], digit; allowed: lower;"
	for password, want := range map[string]string{"ac]e": "", "a1": "minlength", "a1a1a1a": "maxlength", "abc1": "max-consecutive", "aceg": "required", "aC1e": "allowed"} {
		if got := violation(rules, password); got != want {
			t.Errorf("%s: got %q, want %q", password, got, want)
		}
	}
}

func TestPasswordRules(t *testing.T) {
	all := []string{
		"", "minlength: 40", "minlength: 4; maxlength: 4; allowed: digit; max-consecutive: 2;", "required: upper; required: [;,]]; allowed: lower",
		"maxlength: 8; required: digit; required: digit; required: [~]; required: lower, upper", "max-consecutive: 1; allowed: ascii-printable",
		"required: [-a-c]; allowed: [xyz§]", "required: special; allowed: unicode",
	}
	// Real sites' rules can be added: quirks/password-rules.json of apple/password-manager-resources.
	if path := os.Getenv("USHER_PASSWORD_RULES"); path != "" {
		var sites map[string]map[string]any
		data, err := os.ReadFile(path)
		if err == nil {
			err = json.Unmarshal(data, &sites)
		}
		if err != nil {
			t.Fatal(err)
		}
		for _, s := range sites {
			all = append(all, s["password-rules"].(string))
		}
	}
	t.Logf("%d rules", len(all))
	for _, rules := range all {
		for try := range len(shapes) {
			password := generate(t, site.PasswordPolicy{}, Field{Rules: rules}, try)
			if broken := violation(rules, password); broken != "" {
				t.Errorf("%q breaks %s of %q", password, broken, rules)
			}
		}
	}
}

func TestPolicyAndFieldLimits(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		policy := site.PasswordPolicy{
			Length: rapid.IntRange(8, 256).Draw(t, "length"), Lower: new(true), Upper: new(rapid.Bool().Draw(t, "upper")),
			Symbols: new(rapid.SampledFrom([]string{"", "!#-_", "~"}).Draw(t, "symbols")),
		}
		field := Field{MinLength: rapid.IntRange(-1, 30).Draw(t, "min"), MaxLength: rapid.IntRange(30, 500).Draw(t, "max")}
		password := generate(t, policy, field, rapid.IntRange(0, 20).Draw(t, "try"))
		symbols := regexp.MustCompile(`[[:alnum:]]`).ReplaceAllString(password, "")
		if len(password) != min(max(policy.Length, field.MinLength), field.MaxLength) || strings.ContainsFunc(password, unicode.IsUpper) != *policy.Upper ||
			strings.Trim(symbols, *policy.Symbols) != "" || (symbols == "") != (*policy.Symbols == "") {
			t.Fatalf("got %q", password)
		}
	})
}

func TestPatterns(t *testing.T) {
	for pattern, checks := range map[string][]string{
		`[a-z0-9]{8,10}`: {`^[a-z0-9]{8,10}$`},
		`\d{6}`:          {`^\d{6}$`},
		`^(?=.*\d)(?=.*[?~)])(?!.*[A-F])(?=.{30,}).*$`: {`\d`, `[?~)]`, `^[^A-F]{30,}$`},
		`[A-Z].{7,}`: {`^[A-Z].{7,}$`},
		`(.)\1(?<x`:  {`^.{24}$`},
	} {
		password := generate(t, site.PasswordPolicy{}, Field{Pattern: pattern}, 0)
		for _, check := range checks {
			if !regexp.MustCompile(check).MatchString(password) {
				t.Errorf("%q does not match %s", password, pattern)
			}
		}
	}
}

func TestTriesDiffer(t *testing.T) {
	seen := map[string]bool{}
	for try, shape := range []string{`^.{24}$`, `^[[:alnum:]!@#$]{16}$`, `^[[:alnum:]]{16}$`, `^[[:alnum:]!]{12}$`} {
		for range 50 {
			password := generate(t, site.PasswordPolicy{}, Field{}, try)
			if seen[password] || !regexp.MustCompile(shape).MatchString(password) || violation("required: lower; required: upper; required: digit; allowed: special", password) != "" {
				t.Fatalf("try %d gave %q", try, password)
			}
			seen[password] = true
		}
	}
}

func TestImpossible(t *testing.T) {
	for _, field := range []Field{{MinLength: 9, MaxLength: 8}, {Rules: "required: [!]; allowed: lower"}, {MinLength: 1 << 30}, {Pattern: "[!?]+"}} {
		if _, err := Generate(site.PasswordPolicy{Symbols: new("")}, field, 0); !errors.Is(err, ErrImpossible) {
			t.Errorf("%+v: %v", field, err)
		}
	}
}

func FuzzField(f *testing.F) {
	f.Add("required: [-]]; maxlength: 9", `(?=.*\d)[a-z\d]+`)
	f.Fuzz(func(t *testing.T, rules, pattern string) {
		if value, err := Generate(site.PasswordPolicy{}, Field{Rules: rules, Pattern: pattern}, 0); value.IsZero() == (err == nil) {
			t.Fatalf("a password and %v", err)
		}
	})
}
