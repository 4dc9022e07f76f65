package hosted

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"time"

	api "usher/internal/hostedapi"
	"usher/internal/site"
)

// Policy is what the server lets the agent do.
type Policy struct {
	Version          string
	Agent            string
	Grants           []string
	OnlyHosts, Allow site.Hosts
	Sites            []Site
	// Skipped says why bindings that usher cannot use were left out.
	Skipped []error
}

// Site is a normalised site.
type Site struct {
	site.Site
	// Epoch changes, or Unapproved becomes true, when the site's session must be forgotten.
	Epoch      string
	Unapproved bool
}

// listAgain is how often a server that cannot say when its bindings change is asked for them.
const listAgain = 30 * time.Second

// Policy fetches the policy. Given the version in hand, it first waits a while for a change.
func (b *Backend) Policy(ctx context.Context, unless string) (p Policy, err error) {
	var wire api.Policy
	if b.extended {
		// With the agent's token this proves the third credential, and notices its revocation.
		err = b.call(ctx, b.config.Agent, api.PathPolicy+"?"+url.Values{api.QueryUnless: {unless}}.Encode(), nil, &wire)
	} else {
		wire, err = b.listBindings(ctx, unless != "")
	}
	if err != nil {
		return p, err
	}
	p = Policy{Version: wire.Version, Agent: wire.Agent}
	var allowErr error
	p.OnlyHosts, err = site.ParseHosts(wire.OnlyHosts)
	p.Allow, allowErr = site.ParseHosts(wire.Allow)
	if err = cmp.Or(err, allowErr); err != nil {
		return p, fmt.Errorf("one of the agent's hosts %w", err)
	}
	sites := map[string]known{}
	for _, bound := range wire.Sites {
		var s site.Site
		err := json.Unmarshal(bound.Site, &s)
		// No server can have a command run here, and it asks its own people.
		s.Secrets, s.Approval = nil, site.ApprovalNever
		if err = cmp.Or(err, s.Normalize()); err != nil {
			p.Skipped = append(p.Skipped, fmt.Errorf("binding %.64q: %w", bound.BindingID, err))
			continue
		}
		p.Sites = append(p.Sites, Site{s, bound.Epoch, bound.Unapproved})
		sites[s.ID] = known{binding: bound.BindingID, account: s.Account(), slots: slices.Sorted(slices.Values(bound.Slots))}
		for _, c := range s.Captures {
			sites[c.ID] = known{binding: bound.BindingID}
		}
	}
	p.Grants = slices.DeleteFunc(wire.Grants, func(id string) bool { return sites[id].binding == "" })
	b.mu.Lock()
	defer b.mu.Unlock()
	b.sites = sites
	return p, nil
}

// listBindings makes a policy of the published list, in which each binding is a site with a password.
func (b *Backend) listBindings(ctx context.Context, wait bool) (api.Policy, error) {
	policy := api.Policy{Version: "listed", Agent: "agent"}
	if wait {
		select {
		case <-time.After(listAgain):
		case <-ctx.Done():
			return policy, ctx.Err()
		}
	}
	var list api.Bindings
	person, err := b.config.Person()
	if err == nil {
		err = b.client.do(ctx, http.MethodGet, api.PathBindings, headers{authorization: person}, nil, &list)
	}
	for _, binding := range list.Credentials {
		s := map[string]any{"id": binding.ID, "login_url": binding.LoginURL, "hosts": binding.AllowedHosts, "sso_hosts": binding.SSOHosts}
		for _, hint := range b.config.Hints {
			if hint.ID == binding.ID || hint.ID == cmp.Or(binding.Label, binding.Name) {
				s["username"], s["fields"], s["steps"], s["session"] = hint.Username, hint.Fields, hint.Steps, hint.Session
				s["hosts"] = withPorts(binding.AllowedHosts, hint.Hosts)
			}
		}
		text, _ := json.Marshal(s) // no part of a site can fail to
		policy.Sites = append(policy.Sites, api.BoundSite{Site: text, BindingID: binding.ID, Slots: []string{site.SlotPassword}})
		policy.Grants = append(policy.Grants, binding.ID)
	}
	return policy, err
}

// withPorts adds those of a hint's hosts whose names the binding lists. A binding has no way to name a port.
func withPorts(listed []string, hinted site.Hosts) []string {
	names, _ := site.ParseHosts(listed) // a bad one is reported with the site
	for _, h := range hinted {
		if !h.Subdomains && names.MatchName(h.Name) {
			listed = append(listed, h.String())
		}
	}
	return listed
}
