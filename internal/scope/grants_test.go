package scope

import (
	"testing"

	"usher/internal/browser"
	"usher/internal/site"
)

func TestALostSitesCookiesStayWithheld(t *testing.T) {
	wiki := site.Site{ID: "wiki", Hosts: site.Hosts{{Name: "wiki.example.com"}}, ExportSession: true}
	bank := site.Hosts{{Name: "bank.example.com"}}
	c := &Context{Scope: &Scope{}}
	c.Scope.policy.Store(&policy{grants: Grants{Sites: []*site.Site{&wiki}}})
	c.state.hold(Holding{Site: wiki.ID, Hosts: wiki.Hosts}, nil)
	c.state.hold(Holding{Site: "bank", Hosts: bank}, nil)
	if c.CookieGrants().MayRead(browser.Cookie{Domain: "bank.example.com", HTTPOnly: true}) {
		t.Error("the cookie can be read between the loss of its grant and its removal")
	}
	c.state.holdings = release(c.state.holdings, bank)
	if !c.CookieGrants().MayRead(browser.Cookie{Domain: "wiki.example.com", HTTPOnly: true}) {
		t.Error("the exported cookie is withheld after the other session has gone")
	}
}
