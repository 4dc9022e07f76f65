package site

import (
	"encoding/json"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// YAML writes the site as a site file, which Parse reads back to the same Site.
func (s Site) YAML() []byte {
	if s.TLS.CAFile != "" {
		s.TLS.CA = "" // it is read from the file again
	}
	data, _ := json.Marshal(s) // no field of a Site can fail to marshal
	var out strings.Builder
	writePairs(&out, jsonTree(data), "", "")
	return []byte(out.String())
}

// writePairs writes an object a key to a line. first stands before its first key, and indent before the rest.
func writePairs(out *strings.Builder, n node, first, indent string) {
	for _, pair := range n.items {
		out.WriteString(first + quote(pair.key) + ":")
		first = indent
		switch {
		case pair.shape == object && !isFlat(pair):
			out.WriteString("\n")
			writePairs(out, pair, indent+"  ", indent+"  ")
		case pair.shape == list && len(pair.items) > 0 && pair.items[0].shape == object:
			out.WriteString("\n")
			for _, one := range pair.items {
				if isFlat(one) {
					out.WriteString(indent + "  - " + inline(one) + "\n")
				} else {
					writePairs(out, one, indent+"  - ", indent+"    ")
				}
			}
		default:
			out.WriteString(" " + inline(pair) + "\n")
		}
	}
}

// isFlat reports whether a value reads well on one line.
func isFlat(n node) bool {
	return len(inline(n)) <= 80 && !slices.ContainsFunc(n.items, func(one node) bool { return one.shape == object })
}

func inline(n node) string {
	parts := make([]string, len(n.items))
	for i, one := range n.items {
		if parts[i] = inline(one); n.shape == object {
			parts[i] = quote(one.key) + ": " + parts[i]
		}
	}
	switch n.shape {
	case list:
		return "[" + strings.Join(parts, ", ") + "]"
	case object:
		return "{" + strings.Join(parts, ", ") + "}"
	case text:
		return quote(n.text)
	default:
		return n.text
	}
}

// plainText is what every YAML reader takes as a string without quotes, keywords aside.
var plainText = regexp.MustCompile(`^([A-Za-z/]([\w./@:-]*[\w/])?|(\d+[hms])+)$`)

func quote(text string) string {
	if _, keyword := booleans[strings.ToLower(text)]; plainText.MatchString(text) && !keyword && !strings.EqualFold(text, "null") {
		return text
	}
	return strconv.Quote(text) // Go's escapes are all YAML's too
}
