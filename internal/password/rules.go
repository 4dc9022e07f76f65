package password

import (
	"regexp"
	"strconv"
	"strings"
)

const (
	lower   = "abcdefghijklmnopqrstuvwxyz"
	upper   = "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
	digits  = "0123456789"
	special = "!\"#$%&'()*+,-./:;<=>?@[\\]^_`{|}~"
	ascii   = lower + upper + digits + special
)

var classes = map[string]string{"lower": lower, "upper": upper, "digit": digits, "special": special, "ascii-printable": ascii, "unicode": ascii}

// rules are everything that a password must satisfy.
type rules struct {
	min, max       int
	maxConsecutive int
	allowed        string
	required       []string // one character of each
}

func only(set, within string) string {
	return strings.Map(func(r rune) rune {
		if strings.ContainsRune(within, r) {
			return r
		}
		return -1
	}, set)
}

// A custom class may hold ";" and ",", and holds "]" only as its last character.
var (
	property   = regexp.MustCompile(`([A-Za-z-]+)\s*:((?:\[[^\]]*\]\]?|[^;\[])*)`)
	classToken = regexp.MustCompile(`\[[^\]]*\]\]?|[A-Za-z-]+`)
)

// narrow adds the demands of a passwordrules attribute. What it cannot read it ignores, as browsers do.
func (r *rules) narrow(attribute string) {
	allowed := ""
	for _, m := range property.FindAllStringSubmatch(attribute, -1) {
		n, _ := strconv.Atoi(strings.TrimSpace(m[2]))
		switch strings.ToLower(m[1]) {
		case "minlength":
			r.min = max(r.min, n)
		case "maxlength":
			r.max = tighter(r.max, n)
		case "max-consecutive":
			r.maxConsecutive = tighter(r.maxConsecutive, n)
		case "allowed":
			allowed += characters(m[2])
		case "required":
			if set := characters(m[2]); set != "" {
				r.required, allowed = append(r.required, set), allowed+set
			}
		}
	}
	if allowed != "" {
		r.allowed = only(r.allowed, allowed)
	}
}

// tighter lowers a limit to n, unless n is unset.
func tighter(limit, n int) int {
	if n <= 0 {
		return limit
	}
	return min(limit, n)
}

func characters(list string) string {
	var set strings.Builder
	for _, token := range classToken.FindAllString(list, -1) {
		if token[0] != '[' {
			set.WriteString(classes[strings.ToLower(token)])
		} else if custom := token[1 : len(token)-1]; custom != "" { // "-" counts only in first place
			set.WriteString(custom[:1] + strings.ReplaceAll(custom[1:], "-", ""))
		}
	}
	return only(ascii, set.String())
}
