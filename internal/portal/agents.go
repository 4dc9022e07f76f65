package portal

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"usher/internal/access"
	"usher/internal/cdp"
	"usher/internal/owner"
	"usher/internal/scope"
	"usher/internal/site"
)

// agentView is an agent and the tabs that it has open.
type agentView struct {
	*access.Agent
	Tabs []*scope.Target
}

func (c *call) agentViews() ([]agentView, error) {
	agents, err := c.Agents()
	tabs := map[string][]*scope.Target{}
	for _, s := range c.Scopes.Scopes() {
		for _, context := range s.Contexts() {
			tabs[s.AgentID] = append(tabs[s.AgentID], context.Tabs()...)
		}
	}
	views := make([]agentView, len(agents))
	for i, agent := range agents {
		views[i] = agentView{agent, tabs[agent.ID]}
	}
	return views, err
}

// agent is the one that the path names.
func (c *call) agent() (agentView, error) {
	views, err := c.agentViews()
	if at := slices.IndexFunc(views, func(v agentView) bool { return v.Name == c.id() }); at >= 0 {
		return views[at], nil
	}
	if err == nil {
		err = refusal{http.StatusNotFound, "there is no such agent"}
	}
	return agentView{}, err
}

// tab is the one that the path names, or nil if it has closed.
func (c *call) tab() (*scope.Target, error) {
	agent, err := c.agent()
	for _, tab := range agent.Tabs {
		if tab.ID == c.r.PathValue("tab") {
			return tab, nil
		}
	}
	return nil, err
}

// tabView is a tab as a page shows it.
type tabView struct{ ID, Title, URL string }

// describe asks for each title, since Chromium does not announce a change of one.
func (c *call) describe(tabs ...*scope.Target) (views []tabView) {
	for _, tab := range tabs {
		var reply struct {
			Info struct {
				Title string `json:"title"`
			} `json:"targetInfo"`
		}
		if tab != nil && tab.Context.Browser.Root.Call(c.ctx, "Target.getTargetInfo", cdp.Params{"targetId": tab.ID}, &reply) == nil {
			title := cmp.Or(reply.Info.Title, "Untitled")
			views = append(views, tabView{tab.ID, fmt.Sprintf("%.200s", title), fmt.Sprintf("%.300s", tab.URL())})
		}
	}
	return views
}

// grantable lists the ids of all sites and captures.
func (c *call) grantable() (ids []string, err error) {
	entries, err := c.Vault.Sites(c.Vault.DB, c.Person)
	for _, entry := range entries {
		ids = append(ids, entry.Site.ID)
		for _, capture := range entry.Site.Captures {
			ids = append(ids, capture.ID)
		}
	}
	return ids, err
}

func (c *call) agentsPage() error {
	agents, err := c.agentViews()
	if err != nil {
		return err
	}
	return c.show("agents", data{"Agents": agents})
}

func (c *call) newAgentPage() error {
	ids, err := c.grantable()
	if err != nil {
		return err
	}
	return c.show("new-agent", data{"Grantable": ids, "Chosen": c.text("site")})
}

func (c *call) agentPage() error {
	agent, agentErr := c.agent()
	ids, idsErr := c.grantable()
	filter := recentEvents
	filter.Agent = c.id()
	events, eventsErr := c.newestEvents(filter)
	if err := errors.Join(agentErr, idsErr, eventsErr); err != nil {
		return err
	}
	return c.show("agent", data{"Agent": agent, "Tabs": c.describe(agent.Tabs...), "Grantable": slices.DeleteFunc(ids, agent.Granted), "Events": events})
}

func (c *call) tabPage() error {
	tab, err := c.tab()
	if err != nil {
		return err
	}
	return c.show("tab", data{"Agent": c.id(), "Tabs": c.describe(tab)})
}

// addAgent answers with the token, which no later page can show.
func (c *call) addAgent() (err error) {
	n := owner.NewAgent{Name: c.text("name"), Sites: c.list("sites"), Fleet: c.text("fleet") != ""}
	if n.OnlyHosts, err = site.ParseHosts(c.list("only_hosts")); err != nil {
		return fmt.Errorf("the list of hosts %w", err)
	}
	agent, token, err := c.AddAgent(c.ctx, n)
	if err != nil {
		return err
	}
	return c.show("agent-added", data{
		"Name": agent.Name, "Token": token, "URL": c.URL, "CDP": "ws" + strings.TrimPrefix(c.URL, "http") + "/cdp/" + token,
	})
}

func (c *call) grant() error {
	return c.done(c.Grant(c.ctx, c.id(), c.list("site")...), "", "Granted.")
}

func (c *call) revoke() error {
	return c.done(c.Revoke(c.ctx, c.id(), c.list("site")...), "", "Revoked, and its session taken out of the agent's browser.")
}

func (c *call) allow() error {
	address, err := owner.ParseAddress(c.text("address"))
	if err == nil {
		err = c.Allow(c.ctx, c.id(), address)
	}
	return c.done(err, "", "Opened.")
}

func (c *call) disallow() error {
	address, err := owner.ParseAddress(c.text("address"))
	if err == nil {
		err = c.Disallow(c.ctx, c.id(), address)
	}
	return c.done(err, "", "Closed.")
}

func (c *call) removeAgent() error {
	return c.done(c.RemoveAgent(c.ctx, c.id()), "/agents", "Revoked "+c.id()+". Its token no longer works.")
}
