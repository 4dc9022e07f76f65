package server

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"time"

	"usher/internal/access"
	"usher/internal/owner"
	"usher/internal/site"
	"usher/internal/vault"
	"usher/internal/vault/hosted"
)

// askAgain is the pause after a hosted vault has refused, or could not be reached.
const askAgain = 2 * time.Second

// Bridge is a vault in memory that follows a hosted one. It holds the one agent and that
// agent's sites, and their sessions once it has signed in, but no secret.
type Bridge struct {
	// Access is for [Options]. A run on it cannot pause, since nobody can reach its queue.
	Access *access.Access

	backend   *hosted.Backend
	owner     *owner.Owner
	log       *slog.Logger
	stop      context.CancelFunc
	following sync.WaitGroup

	// Only one sync runs at a time.
	sites    map[string]hosted.Site
	agent    access.Agent // as last stored; zero if there is none
	admitted int          // how often one has been let in
}

// OpenBridge returns once the hosted vault has accepted the credentials and given the policy.
func OpenBridge(ctx context.Context, c hosted.Config, log *slog.Logger) (*Bridge, error) {
	backend, err := hosted.Connect(ctx, c)
	if err != nil {
		return nil, err
	}
	v, err := vault.Ephemeral(ctx)
	if err != nil {
		return nil, err
	}
	a, err := access.New(v, backend, access.Options{Unattended: true})
	if err != nil {
		return nil, err
	}
	b := &Bridge{Access: a, backend: backend, owner: owner.New(a, a.CatchUp), log: log}
	version, err := b.sync(ctx, "")
	if err != nil {
		return nil, errors.Join(fmt.Errorf("cannot get the agent's sites from the vault: %w", err), a.Close())
	}
	ctx, b.stop = context.WithCancel(context.WithoutCancel(ctx))
	b.following.Go(func() { b.follow(ctx, version) })
	return b, nil
}

// Close forgets everything.
func (b *Bridge) Close() error {
	b.stop()
	b.following.Wait()
	return b.Access.Close()
}

func (b *Bridge) follow(ctx context.Context, version string) {
	for complaint := ""; ; {
		var err error
		if version, err = b.sync(ctx, version); err == nil {
			complaint = ""
			continue
		}
		if ctx.Err() == nil && err.Error() != complaint {
			complaint = err.Error()
			b.log.Warn("the hosted vault cannot be followed", "error", err)
		}
		select {
		case <-time.After(askAgain):
		case <-ctx.Done():
			return
		}
	}
}

// sync takes on the hosted vault's policy, after waiting a while for one whose version is not unless.
// If the vault refuses the bridge, the agent is cut off and every session is forgotten.
func (b *Bridge) sync(ctx context.Context, unless string) (version string, err error) {
	policy, err := b.backend.Policy(ctx, unless)
	if err != nil && !hosted.Refused(err) {
		return "", err
	}
	if unless == "" || unless != policy.Version {
		for _, why := range policy.Skipped {
			b.log.Warn("a binding cannot be used", "error", why)
		}
	}
	if err = errors.Join(err, b.mirrorSites(ctx, policy.Sites), b.mirrorAgent(ctx, policy)); err != nil {
		return "", err
	}
	return policy.Version, nil
}

func (b *Bridge) mirrorSites(ctx context.Context, sites []hosted.Site) error {
	now := map[string]hosted.Site{}
	var changed []site.Site
	var err error
	for _, s := range sites {
		now[s.ID] = s
		old, had := b.sites[s.ID]
		if !had || old.Version() != s.Version() {
			changed = append(changed, s.Site)
		}
		if had && (old.Epoch != s.Epoch || s.Unapproved && !old.Unapproved) {
			err = errors.Join(err, b.owner.Logout(ctx, s.ID))
		}
	}
	// A site goes before the changes, which may reuse its captures' ids. A provider goes after all that name it.
	remove := func(providers bool) {
		for id := range b.sites {
			_, kept := now[id]
			if !kept && providers == b.provides(id) {
				err = errors.Join(err, b.owner.RemoveSite(ctx, id))
				delete(b.sites, id)
			}
		}
	}
	remove(false)
	if len(changed) > 0 {
		if _, failed := b.owner.Apply(ctx, changed); failed != nil {
			return errors.Join(err, failed)
		}
	}
	remove(true)
	remove(false)
	b.sites = now
	return err
}

func (b *Bridge) provides(id string) bool {
	for _, s := range b.sites {
		if s.Via == id {
			return true
		}
	}
	return false
}

// mirrorAgent lets the agent in here with the token that it has at the hosted vault.
func (b *Bridge) mirrorAgent(ctx context.Context, policy hosted.Policy) error {
	token, err := b.backend.AgentToken()
	if err != nil {
		return err
	}
	if b.agent.ID != "" && (policy.Agent != b.agent.Name || access.HashToken(token) != b.agent.TokenHash) {
		if err := b.owner.RemoveAgent(ctx, b.agent.Name); err != nil {
			return err
		}
		b.agent = access.Agent{}
	}
	if policy.Agent == "" {
		return nil
	}
	next := b.agent
	if next.ID == "" {
		// The id names the agent's folder, so it is the same after a restart, and new after a revocation.
		b.admitted++
		next = access.Agent{ID: access.HashToken(fmt.Sprint(token, b.admitted))[:16], Person: b.owner.Person, Name: policy.Agent, TokenHash: access.HashToken(token)}
	}
	next.Sites, next.OnlyHosts, next.Allow = policy.Grants, policy.OnlyHosts, policy.Allow
	err = b.owner.Change(ctx, func(e *owner.Edit) error {
		// A site that stays, for a capture or as a provider, may still have left the agent's list.
		for _, id := range b.agent.Sites {
			if entry, _ := e.Site(id); entry != nil && !slices.Contains(next.Sites, id) {
				if err := b.Access.TakeBack(e.Tx, &next, entry); err != nil {
					return err
				}
			}
		}
		return b.Access.PutAgent(e.Tx, next)
	})
	if err == nil {
		b.agent = next
	}
	return err
}
