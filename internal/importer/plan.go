package importer

import (
	"cmp"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/text/unicode/norm"

	"usher/internal/site"
)

var (
	accents   = regexp.MustCompile(`\p{Mn}`)
	separator = regexp.MustCompile(`[^a-z0-9._]+`)
)

// slug makes a short id of any text, or "".
func slug(text string) string {
	text = accents.ReplaceAllString(norm.NFKD.String(text), "")
	text = strings.TrimLeft(separator.ReplaceAllString(strings.ToLower(text), "-"), "-._")
	return strings.TrimRight(text[:min(len(text), 40)], "-._")
}

func hostSlug(u *url.URL) string { return cmp.Or(slug(strings.TrimPrefix(u.Host, "www.")), "site") }

// givenID keeps a file's own id if usher can use it and has room for a suffix.
func givenID(id, fallback string) string {
	if site.ValidID(id+"-login-10000") && id != "" {
		return id
	}
	return cmp.Or(slug(id), fallback)
}

// A known is a site that exists, or an item that will be added.
type known struct {
	id      string
	item    *Item // nil if the site existed before
	claimed bool  // a row has exactly its address
}

type planner struct {
	taken    map[string]bool
	next     map[string]int
	accounts map[string][]*known
	exact    map[[2]string]*known
}

// Plan gives each item an id that is free, and moves to Skipped those that repeat another or a site that exists.
// Sites that exist are never changed. With only, it keeps just the items whose id, title or domain is listed.
func (f *File) Plan(existing []site.Site, only []string) error {
	p := &planner{taken: map[string]bool{}, next: map[string]int{}, accounts: map[string][]*known{}, exact: map[[2]string]*known{}}
	for _, s := range existing {
		p.remember(s, nil)
		for _, c := range s.Captures {
			p.taken[c.ID] = true
		}
	}
	wishes := map[string]int{}
	for _, item := range f.Items {
		wishes[item.Site.ID]++
		if k := p.exact[[2]string{item.Site.LoginURL, item.Site.Username}]; k != nil {
			k.claimed = true
		}
	}
	var kept []Item
	unmatched := slices.Clone(only)
	if len(only) > 0 {
		f.Skipped = nil // they have no id or title to be chosen by
	}
	for i := range f.Items {
		item := &f.Items[i]
		twin, reason := p.twin(item)
		if twin == nil {
			p.name(item, wishes[item.Site.ID] > 1)
		} else {
			item.Site.ID = twin.id
		}
		unmatched = slices.DeleteFunc(unmatched, item.chosenBy)
		switch {
		case len(only) > 0 && !slices.ContainsFunc(only, item.chosenBy):
		case twin != nil:
			f.skip(item.Where, reason)
		default:
			kept = append(kept, *item)
		}
	}
	if len(unmatched) > 0 {
		return fmt.Errorf("--only: nothing that can be imported has the id, title or domain %q; list the ids with --dry-run", unmatched[0])
	}
	f.Items = kept
	return nil
}

func (p *planner) remember(s site.Site, item *Item) {
	k := &known{id: s.ID, item: item}
	account := s.Account()
	p.taken[s.ID], p.accounts[account], p.exact[[2]string{s.LoginURL, s.Username}] = true, append(p.accounts[account], k), k
}

// twin finds the site that an item would repeat. One host may serve several apps, so rows of one file with different
// addresses stay apart.
func (p *planner) twin(item *Item) (*known, string) {
	const exists = "a site for this account exists, and keeps its own secrets; to replace one, use `usher secret set`"
	s := item.Site
	if item.named {
		for _, k := range p.accounts[s.Account()] {
			if k.item == nil && (k.id == s.ID || strings.HasPrefix(k.id, s.ID+"-")) {
				return k, exists
			}
		}
		return nil, ""
	}
	exact := p.exact[[2]string{s.LoginURL, s.Username}]
	for _, k := range p.accounts[s.Account()] {
		switch {
		case k.item == nil && (k == exact || !k.claimed):
			return k, exists
		case k.item == nil:
		case k == exact && k.item.Secrets[site.SlotPassword].Equal(item.Secrets[site.SlotPassword]):
			return k, "it repeats " + k.item.Where + lostSeed(k.item, item)
		case k == exact:
			return k, "it has the address and user name of " + k.item.Where + " but another password; if this is the right one, use `usher secret set`"
		}
	}
	return nil, ""
}

func lostSeed(first, repeat *Item) string {
	if seed := repeat.Secrets[site.SlotTOTP]; !seed.IsZero() && !seed.Equal(first.Secrets[site.SlotTOTP]) {
		return ", but for its TOTP seed; if this is the right one, use `usher secret set`"
	}
	return ""
}

// name settles the item's ids. Accounts that want the same id are told apart by user name.
func (p *planner) name(item *Item, contested bool) {
	s := &item.Site
	wish := s.ID
	if user := slug(s.Username); (contested || p.taken[s.ID]) && user != "" && !item.named {
		s.ID += "-" + user
	}
	s.ID = p.free(s.ID)
	renamed := item.named && s.ID != wish
	for i := range s.Captures {
		wish, s.Captures[i].ID = s.Captures[i].ID, p.free(s.Captures[i].ID)
		renamed = renamed || s.Captures[i].ID != wish
	}
	if renamed {
		item.Notes = append(item.Notes, "an id of its was taken, and now ends in a number; see `usher site show`")
	}
	p.remember(*s, item)
}

func (p *planner) free(wish string) string {
	id := wish
	for p.taken[id] {
		p.next[wish]++
		id = fmt.Sprintf("%s-%d", wish, p.next[wish]+1)
	}
	p.taken[id] = true
	return id
}

func (item *Item) chosenBy(word string) bool {
	word = strings.TrimSpace(word)
	if strings.EqualFold(word, item.Site.ID) || word != "" && strings.EqualFold(word, item.Title) {
		return true
	}
	u, domain := item.Site.URL(), strings.ToLower(word)
	return u.Host == domain || strings.HasSuffix("."+u.Hostname(), "."+domain)
}
