package hands

import (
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
