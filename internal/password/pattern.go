package password

import (
	"regexp"
	"regexp/syntax"
	"strings"
)

// A pattern is a field's pattern attribute. Go has no lookahead, so those that open the pattern, as they do in
// nearly every password pattern, become tests of their own. Any part that Go cannot read is left to the site.
type pattern struct {
	must, mustNot []*regexp.Regexp
	alphabet      string // the characters that the pattern could match
}

func parsePattern(source string) pattern {
	p := pattern{alphabet: ascii}
	if len(source) > 1000 { // the page chooses it, and it is matched thousands of times
		return p
	}
	source = strings.TrimPrefix(source, "^")
	for strings.HasPrefix(source, "(?=") || strings.HasPrefix(source, "(?!") {
		end := groupEnd(source)
		if end < 0 {
			return p
		}
		if re, err := regexp.Compile("^(?:" + source[3:end] + ")"); err == nil && source[2] == '=' {
			p.must = append(p.must, re)
		} else if err == nil {
			p.mustNot = append(p.mustNot, re)
		}
		source = source[end+1:]
	}
	whole := "^(?:" + source + ")$"
	if re, err := regexp.Compile(whole); err == nil && source != "" {
		tree, _ := syntax.Parse(whole, syntax.Perl)
		p.must, p.alphabet = append(p.must, re), only(ascii, matchable(tree))
	}
	return p
}

// groupEnd returns the index of the parenthesis that closes the group at the start, or -1.
func groupEnd(source string) int {
	depth, inClass := 0, false
	for i := 0; i < len(source); i++ {
		switch c := source[i]; {
		case c == '\\':
			i++
		case inClass || c == '[':
			inClass = c != ']'
		case c == '(':
			depth++
		case c == ')':
			if depth--; depth == 0 {
				return i
			}
		}
	}
	return -1
}

func matchable(re *syntax.Regexp) string {
	var set strings.Builder
	switch re.Op {
	case syntax.OpAnyChar, syntax.OpAnyCharNotNL:
		return ascii
	case syntax.OpLiteral:
		if re.Flags&syntax.FoldCase != 0 {
			return strings.ToLower(string(re.Rune)) + strings.ToUpper(string(re.Rune))
		}
		return string(re.Rune)
	case syntax.OpCharClass:
		for i := 0; i < len(re.Rune); i += 2 {
			for r := re.Rune[i]; r <= min(re.Rune[i+1], '~'); r++ {
				set.WriteRune(r)
			}
		}
	default:
		for _, sub := range re.Sub {
			set.WriteString(matchable(sub))
		}
	}
	return set.String()
}

func (p pattern) accepts(candidate []byte) bool {
	for _, re := range p.must {
		if !re.Match(candidate) {
			return false
		}
	}
	for _, re := range p.mustNot {
		if re.Match(candidate) {
			return false
		}
	}
	return true
}
