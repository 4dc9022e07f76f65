package mail

import (
	"net/url"
	"regexp"
	"slices"
	"strings"

	"usher/internal/site"
)

// link returns the permitted link, and of several the longest, which is the one with the token.
func (m message) link(s site.Site) (string, error) {
	best := ""
	for _, link := range m.links {
		u, err := site.ParseURL(link)
		if err == nil && s.AllHosts().Match(u) && s.Secure(u) && under(u, s.Mail.LinkPath) && len(u.String()) > len(best) {
			best = u.String()
		}
	}
	if best == "" {
		return "", errNoLink
	}
	return best, nil
}

// under checks a path prefix, which may go on into the fragment for an app that routes there.
func under(u *url.URL, prefix string) bool {
	climbs := slices.Contains(strings.FieldsFunc(u.Path, func(r rune) bool { return strings.ContainsRune(`/\;`, r) }), "..")
	return !climbs && strings.HasPrefix(u.Path+"#"+u.Fragment, prefix)
}

var (
	codeWord = regexp.MustCompile(`(?i)code|c[oó]digo|codice|\bkod|\bpin\b|\botp\b|one.time|token|verif|код|コード|验证码|驗證碼|코드|인증|\bmã`)
	// otherNumber ends the text before a number that is no code.
	otherNumber = regexp.MustCompile(`(?i)(?:[#©$€£+]|\b(?:order|invoice|ticket|account|ref|reference|id|suite|box|zip|zip code|postal code|call|phone|tel|copyright|\(c\)))[\s:.]*$`)
	codeShape   = regexp.MustCompile(`\b(?:\d{3}[ -]\d{3}|\d{4}[ -]\d{4}|\d(?: \d){5,7}|[A-Z0-9]{3,5}-[A-Z0-9]{3,5}|[A-Za-z0-9]{4,12})\b`)
	notCode     = regexp.MustCompile(`\S+@\S+|\d+(?:[./:]\d+)+|\d+(?:-\d+){2,}`) // addresses, dates, times and phone numbers
	onlyDigits  = regexp.MustCompile(`^[\d -]+$`)
	year        = regexp.MustCompile(`^(?:19|20)\d\d$`)
	spaces      = regexp.MustCompile(`[ \t\x{a0}\x{2009}\x{202f}]+`)
	lineBreaks  = regexp.MustCompile(`\s*\n\s*`)
	invisible   = strings.NewReplacer("\u200b", "", "\u200c", "", "\u200d", "", "\ufeff", "", "\u00ad", "")
)

// code returns the likeliest one-time code. Two that are equally likely give none, since a wrong one costs an attempt.
func (m message) code() (string, error) {
	best, bestScore, tied := "", 2, true
	for _, text := range m.texts {
		text = notCode.ReplaceAllString(webAddress.ReplaceAllString(invisible.Replace(text), "…"), "…")
		text = "\n" + lineBreaks.ReplaceAllString(spaces.ReplaceAllString(strings.TrimSpace(text), " "), "\n") + "\n"
		for _, at := range codeShape.FindAllStringIndex(text, 5000) {
			code := text[at[0]:at[1]]
			score := likelihood(code, text[max(0, at[0]-160):at[0]], text[at[1]:min(len(text), at[1]+60)])
			if onlyDigits.MatchString(code) {
				code = strings.NewReplacer(" ", "", "-", "").Replace(code)
			}
			if score > bestScore {
				best, bestScore, tied = code, score, false
			} else if score == bestScore && code != best {
				tied = true
			}
		}
	}
	if tied {
		return "", errNoCode
	}
	return best, nil
}

// likelihood scores a word by its own look and by the text around it. A code scores 3 or more.
func likelihood(word, before, after string) (score int) {
	alone := strings.HasSuffix(before, "\n") && strings.HasPrefix(after, "\n")
	lead := strings.TrimRight(before, " \n")
	announced := strings.HasSuffix(lead, ":") || strings.HasSuffix(lead, "：") || strings.HasSuffix(lead, " is")
	near := codeWord.MatchString(before[max(0, len(before)-30):])
	switch {
	case otherNumber.MatchString(before), year.MatchString(word) && !alone && (!announced || !near):
		return 0
	case onlyDigits.MatchString(word) && len(word) >= 6:
		score = 2
	case onlyDigits.MatchString(word):
		score = 1
	case !alone && !announced:
		return 0
	case !strings.ContainsAny(word, "0123456789") && (word != strings.ToUpper(word) || len(word) < 6 || !announced || !near):
		return 0
	}
	for _, sign := range []struct {
		holds  bool
		points int
	}{{alone, 2}, {announced, 1}, {near, 1}, {codeWord.MatchString(before) || codeWord.MatchString(after), 1}} {
		if sign.holds {
			score += sign.points
		}
	}
	return score
}
