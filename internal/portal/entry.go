package portal

import (
	"errors"
	"net/http"

	"usher/internal/vault"
)

// door answers someone who is not signed in with the way in.
func (c *call) door() error {
	exists, locked, err := c.Entrance.State()
	if err != nil {
		return err
	}
	if !exists {
		return c.send(http.StatusUnauthorized, "setup", nil)
	}
	if c.Entrance.Team() {
		return c.send(http.StatusUnauthorized, "sign-in", data{"Provider": c.Entrance.Provider != nil})
	}
	return c.send(http.StatusUnauthorized, "unlock", data{"Locked": locked})
}

func (c *call) setUp() error {
	passphrase := c.secret("passphrase")
	if !passphrase.Equal(c.secret("again")) {
		return errors.New("the two passphrases differ; type both again")
	}
	token, err := c.Entrance.Claim(c.ctx, c.text("code"), passphrase)
	if err == nil {
		c.json(map[string]string{"token": token, "page": "/start"})
	}
	return err
}

func (c *call) unlock() error {
	token, err := c.Entrance.Enter(c.ctx, c.secret("passphrase"))
	if errors.Is(err, vault.ErrPassphrase) {
		return refusal{http.StatusForbidden, "wrong passphrase"}
	}
	if err == nil {
		c.json(map[string]string{"token": token})
	}
	return err
}

func (c *call) leave() error {
	return c.done(c.Entrance.Leave(c.ctx, c.token), "/", "")
}

// homePage is what waits for the person, and what has gone on.
func (c *call) homePage() error {
	sites, sitesErr := c.Sites(c.ctx)
	agents, agentsErr := c.agentViews()
	queue, queueErr := c.Approvals()
	events, eventsErr := c.newestEvents(recentEvents)
	if err := errors.Join(sitesErr, agentsErr, queueErr, eventsErr); err != nil {
		return err
	}
	if len(sites)+len(agents) == 0 {
		return c.startPage()
	}
	shown, _ := mostNotable(sites, 6)
	return c.show("home", data{
		"Sites": shown, "SiteCount": len(sites), "Agents": agents[:min(len(agents), 6)], "AgentCount": len(agents), "Queue": queue, "Events": events,
	})
}

// startPage leads from an empty vault to a site that works and an agent that may use it.
func (c *call) startPage() error {
	sites, err := c.Sites(c.ctx)
	if err != nil {
		return err
	}
	if len(sites) == 0 {
		return c.show("start", nil)
	}
	shown, _ := mostNotable(sites, 1)
	return c.show("start", data{"Site": shown[0], "Trial": c.trials.of(c.Person, shown[0].ID)})
}
