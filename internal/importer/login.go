package importer

import (
	"cmp"
	"net/netip"
	"net/url"
	"regexp"
	"strings"
	"unicode/utf8"

	"golang.org/x/net/publicsuffix"
	"golang.org/x/text/encoding/charmap"

	"usher/internal/secret"
	"usher/internal/site"
	"usher/internal/vault"
)

// A login is a password manager's entry, whatever the format.
type login struct {
	where, title             string
	urls                     []string
	username, password, totp string
	notes                    []string
}

const (
	notLogin    = "it is a note, a card or an identity, not a login"
	setAside    = "it is archived or deleted"
	notesLeft   = "its notes are not imported"
	fieldsLeft  = "its custom fields are not imported"
	exportAgain = "; export again, and import the file without opening it"
)

func (f *File) addLogin(l login) {
	var addresses []*url.URL
	for _, raw := range l.urls {
		if u := webURL(raw); u != nil {
			addresses = append(addresses, u)
		}
	}
	switch {
	case l.password == "":
		f.skip(l.where, "it has no password")
	case len(addresses) == 0:
		f.skip(l.where, "it has no web address; add it with `usher site add`")
	case strings.ContainsAny(l.password, "\r\n"):
		f.skip(l.where, "its password holds a line break, which no password field takes")
	case len(l.password) > secret.MaxSize:
		f.skip(l.where, "its password is too long to be one")
	case garbled(l.password) || garbled(l.username):
		f.skip(l.where, "its password or user name was garbled by a change of encoding"+exportAgain)
	default:
		f.add(l.item(addresses))
	}
}

func (l login) item(addresses []*url.URL) Item {
	u := addresses[0]
	item := Item{Where: l.where, Title: strings.TrimSpace(l.title), Notes: l.notes}
	for _, other := range addresses[1:] {
		if other.Host != u.Host {
			item.Notes = append(item.Notes, "only its first address is imported; add the others to hosts if the sign-in uses them")
			break
		}
	}
	item.upgrade(u)
	item.Site = site.Site{ID: cmp.Or(slug(strings.TrimPrefix(item.Title, "www.")), hostSlug(u)), LoginURL: u.String(), Username: strings.TrimSpace(l.username)}
	if strings.Contains(item.Title, "://") || strings.Contains(item.Title, l.password) && len(l.password) > 3 {
		item.Site.ID = hostSlug(u) // agents see the id
	}
	item.Secrets = map[string]secret.Value{site.SlotPassword: secret.New([]byte(l.password))}
	if strings.TrimSpace(l.totp) != "" {
		if seed, err := vault.CleanTOTP(secret.New([]byte(l.totp))); err == nil {
			item.Secrets[site.SlotTOTP] = seed
		} else {
			item.Notes = append(item.Notes, "its one-time code is no TOTP seed or otpauth://totp link, and is left out")
		}
	}
	return item
}

// upgrade moves an old http address on the public web to https. A local one needs the owner's allow_http.
func (item *Item) upgrade(u *url.URL) {
	_, notIP := netip.ParseAddr(u.Hostname())
	suffix, icann := publicsuffix.PublicSuffix(u.Hostname())
	public := notIP != nil && suffix != "home.arpa" && (icann || strings.Contains(suffix, "."))
	if u.Scheme == "http" && u.Port() == "" && public {
		u.Scheme = "https"
		item.Notes = append(item.Notes, "its address was http, and is imported as https")
	}
}

var userinfo = regexp.MustCompile(`^(\w+://)[^/?#]*@`)

// webURL reads an address as people store it, or returns nil for an app's or for none.
func webURL(raw string) *url.URL {
	raw = strings.TrimSpace(raw)
	if !strings.Contains(raw, "://") {
		if !strings.ContainsAny(raw, ".:") || strings.Contains(raw, "@") {
			return nil
		}
		raw = "https://" + raw
	}
	u, _ := site.ParseURL(userinfo.ReplaceAllString(raw, "$1"))
	return u
}

// garbled recognises text that lost characters, and UTF-8 that was read as Windows-1252 and saved again ("Ã¤" for "ä").
func garbled(text string) bool {
	if len(text) == utf8.RuneCountInString(text) {
		return false
	}
	var original []byte
	for _, r := range text {
		b, ok := charmap.Windows1252.EncodeRune(r)
		if !ok && r > 0xff {
			return strings.ContainsRune(text, utf8.RuneError)
		} else if !ok {
			b = byte(r)
		}
		original = append(original, b)
	}
	return utf8.Valid(original)
}
