package access

import (
	"sync"

	"usher/internal/store"
	"usher/internal/vault"
)

// cache holds decoded rows. It reads the change feed before every use, so it is never stale.
type cache struct {
	mu        sync.Mutex
	feed      *store.Feed
	tokens    map[string]string // hash to agent id
	agents    map[string]*Agent
	people    map[string]*Person
	approvals map[string][]*Approval     // by agent id
	entries   map[[2]string]*vault.Entry // by person, and the id of a site or a capture
}

func (c *cache) reset() {
	c.tokens, c.agents, c.people = map[string]string{}, map[string]*Agent{}, map[string]*Person{}
	c.approvals, c.entries = map[string][]*Approval{}, map[[2]string]*vault.Entry{}
}

// source is where a decision gets its rows: the cache, or inside a write the write itself.
type source struct {
	access *Access
	reader store.Reader
	*cache
}

// cached calls f with everything that any process had committed when it was called.
func (a *Access) cached(f func(source) error) error {
	c := &a.cache
	c.mu.Lock()
	defer c.mu.Unlock()
	changes, err := c.feed.Next()
	if err != nil {
		return err
	}
	for _, change := range changes {
		switch change.Kind {
		case AgentChanged:
			clear(c.tokens)
			delete(c.agents, change.Name)
			delete(c.approvals, change.Name)
		case PersonChanged:
			delete(c.people, change.Person)
		case ApprovalChanged:
			delete(c.approvals, change.Name)
		case SiteChanged:
			key := [2]string{change.Person, change.Name}
			if e := c.entries[key]; e != nil {
				for _, capture := range e.Site.Captures {
					delete(c.entries, [2]string{change.Person, capture.ID})
				}
			}
			delete(c.entries, key)
		}
	}
	return f(source{a, a.Vault.DB, c})
}

func (a *Access) within(tx *store.Tx) source {
	c := &cache{}
	c.reset()
	return source{a, tx, c}
}

func (s source) agentByHash(hash string) (*Agent, error) {
	id, ok := s.tokens[hash]
	if !ok {
		found, err := s.reader.Row(`SELECT id FROM agents WHERE token_hash = $1`, hash).Scan(&id)
		if err != nil {
			return nil, err
		}
		if !found {
			return nil, ErrUnknownAgent
		}
		s.tokens[hash] = id
	}
	return s.agent(id)
}

func (s source) agent(id string) (*Agent, error) {
	if agent := s.agents[id]; agent != nil && (!agent.Unverified || s.access.Locked()) {
		return agent, nil
	}
	agent, err := s.access.ReadAgent(s.reader, id)
	if err == nil {
		s.agents[id] = agent
	}
	return agent, err
}

// entry returns the site that has this id or has a capture with it, or nil.
// Misses are not kept, so an agent cannot grow the cache by guessing.
func (s source) entry(person, id string) (*vault.Entry, error) {
	if e := s.entries[[2]string{person, id}]; e != nil {
		return e, nil
	}
	e, err := s.access.Vault.Find(s.reader, person, id)
	if e == nil {
		return nil, err
	}
	// A site and its captures come and go together, so one change drops them all.
	if known := s.entries[[2]string{person, e.Site.ID}]; known != nil {
		return e, nil
	}
	s.entries[[2]string{person, e.Site.ID}] = e
	for _, capture := range e.Site.Captures {
		s.entries[[2]string{person, capture.ID}] = e
	}
	return e, nil
}

func (s source) approvalsOf(agent *Agent) ([]*Approval, error) {
	if list, ok := s.approvals[agent.ID]; ok {
		return list, nil
	}
	list, err := vault.LoadAll[Approval](s.access.Vault, s.reader, agent.Person, ApprovalChanged, agent.ID)
	if err == nil {
		s.approvals[agent.ID] = list
	}
	return list, err
}
