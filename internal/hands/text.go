package hands

import (
	"fmt"
	"strings"
	"unicode/utf8"
)

// PageSize is the most text in one answer, in bytes. MCP hosts refuse much more.
const PageSize = 50_000

// cutAt returns the largest length up to limit that splits no character of text.
func cutAt(text string, limit int) int {
	for limit > 0 && !utf8.RuneStart(text[limit]) {
		limit--
	}
	return limit
}

func clip(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	return text[:cutAt(text, limit)] + "…"
}

// pages splits text at line ends where it can. Joined, the pages are the text.
func pages(text string) []string {
	var all []string
	for len(text) > PageSize {
		end := strings.LastIndexByte(text[:PageSize], '\n') + 1
		if end < PageSize/2 {
			end = cutAt(text, PageSize)
		}
		all, text = append(all, text[:end]), text[end:]
	}
	return append(all, text)
}

// Paged returns page n of text, counted from 1, and says how to get the next from tool.
func Paged(text string, n int, tool string) (string, error) {
	all := pages(text)
	switch n = max(n, 1); {
	case n > len(all):
		return "", fail(NoMatch, "there is no page %d; the last is %d", n, len(all))
	case n < len(all):
		return fmt.Sprintf("%s\n[Page %d of %d. For more, call %s with page: %d]", strings.TrimSuffix(all[n-1], "\n"), n, len(all), tool, n+1), nil
	}
	return all[n-1], nil
}
