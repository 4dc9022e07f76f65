package mail

import (
	"bytes"
	"errors"
	"io"
	"regexp"
	"slices"
	"strings"

	_ "github.com/emersion/go-message/charset" // decodes every charset that mail uses
	"github.com/emersion/go-message/mail"
	"golang.org/x/net/html"

	"usher/internal/site"
)

// Why a message is passed over. Each reads on from "a message came, but".
var (
	errUnreadable = errors.New("it could not be read")
	errSender     = errors.New("not from the site; if the site sends from another domain, set mail.from")
	errRecipient  = errors.New("for another address; if that is this account's, set mail.to")
	errForged     = errors.New("the mail server found that its sender is forged")
	errNoCode     = errors.New("with no code that usher could be sure of")
	errNoLink     = errors.New("with no link on the site's hosts under mail.link_path")
)

// A message is mail from the site, as text.
type message struct {
	texts []string // each body, and the subject
	links []string
}

var webAddress = regexp.MustCompile(`(?i)https?://[^\s<>"]+`)

// parse reads a message, or says why it is not the site's.
func parse(raw []byte, s site.Site) (m message, err error) {
	r, _ := mail.CreateReader(bytes.NewReader(raw)) // an unknown charset still gives a reader
	if r == nil {
		return m, errUnreadable
	}
	if err := vet(r.Header, s); err != nil {
		return m, err
	}
	for range 50 {
		part, _ := r.NextPart()
		if part == nil {
			break
		}
		header, inline := part.Header.(*mail.InlineHeader)
		if !inline {
			continue
		}
		body, _ := io.ReadAll(part.Body) // a message cut at the size limit keeps its start
		switch kind, params, _ := header.ContentType(); kind {
		case "text/html":
			m.addHTML(body)
		case "text/plain", "":
			if strings.EqualFold(params["delsp"], "yes") {
				body = bytes.ReplaceAll(body, []byte(" \r\n"), nil)
			}
			m.addText(string(body))
		}
	}
	subject, _ := r.Header.Subject()
	m.texts = append(m.texts, subject)
	return m, nil
}

func (m *message) addText(text string) {
	for _, link := range webAddress.FindAllString(text, -1) {
		m.links = append(m.links, strings.TrimRight(link, ".,;:!?)]'"))
	}
	m.texts = append(m.texts, text)
}

var inlineTags = []string{"a", "b", "i", "u", "em", "strong", "span", "font", "wbr"}

func (m *message) addHTML(body []byte) {
	root, err := html.Parse(bytes.NewReader(body))
	if err != nil {
		return
	}
	var text strings.Builder
	var walk func(*html.Node)
	walk = func(n *html.Node) {
		switch {
		case n.Type == html.TextNode:
			text.WriteString(n.Data)
		case n.Data == "style" || n.Data == "script" || n.Data == "head":
			return
		}
		for _, attr := range n.Attr {
			if n.Data == "a" && attr.Key == "href" {
				m.links = append(m.links, strings.TrimSpace(attr.Val))
			}
		}
		edge := ""
		if n.Type == html.ElementNode && !slices.Contains(inlineTags, n.Data) {
			edge = "\n"
		}
		text.WriteString(edge)
		for child := range n.ChildNodes() {
			walk(child)
		}
		text.WriteString(edge)
	}
	walk(root)
	m.addText(text.String())
}

// vet judges the From address, never the display name, which anyone can choose.
func vet(h mail.Header, s site.Site) error {
	from, _ := h.AddressList("From")
	if len(from) != 1 || len(h.Values("From")) != 1 || !slices.ContainsFunc(s.Senders(), func(want string) bool { return sentBy(from[0].Address, want) }) {
		return errSender
	}
	if slices.ContainsFunc(h.Values("Authentication-Results"), failsAuthentication) {
		return errForged
	}
	want := s.Recipient()
	for _, key := range []string{"To", "Cc", "Delivered-To", "X-Original-To"} {
		to, _ := h.AddressList(key)
		if want == "" || slices.ContainsFunc(to, func(a *mail.Address) bool { return strings.EqualFold(a.Address, want) }) {
			return nil
		}
	}
	return errRecipient
}

func sentBy(address, want string) bool {
	if strings.Contains(want, "@") {
		return strings.EqualFold(address, want)
	}
	return site.Hosts{{Name: want, Subdomains: true}}.MatchName(address[strings.LastIndexByte(address, '@')+1:])
}

var (
	headerComment = regexp.MustCompile(`\([^()]*\)|"[^"]*"`)
	authResult    = regexp.MustCompile(`(?:^|;)\s*(dmarc|dkim|spf)\s*=\s*(\w+)`)
)

// failsAuthentication reads one Authentication-Results header. Each is judged alone, so a pass that the sender wrote
// cannot cancel the receiving server's fail.
func failsAuthentication(header string) bool {
	results := map[string]bool{}
	for _, m := range authResult.FindAllStringSubmatch(strings.ToLower(headerComment.ReplaceAllString(header, "")), -1) {
		results[m[1]+"="+m[2]] = true
	}
	return results["dmarc=fail"] || !results["dmarc=pass"] && (results["dkim=fail"] || results["spf=fail"] && !results["dkim=pass"])
}
