package portal

// Need is what a request must bring.
type Need int

// The needs, strictest first.
const (
	// Passphrase is a visit and the passphrase again, or a named person's own proof: for whatever changes where a
	// secret may go, widens who may use one, or destroys one.
	Passphrase Need = iota
	// Visit is the token of someone who has signed in.
	Visit
	// Page is Visit, except that a browser which opens the address gets the empty shell.
	Page
	// Nothing is for the ways in.
	Nothing
)

// Route is one thing that the portal answers, besides its own styles and scripts.
type Route struct {
	Pattern string
	Needs   Need
	serve   func(*call) error
}

// Routes is all of them.
var Routes = []Route{
	{"POST /setup", Nothing, (*call).setUp},
	{"POST /unlock", Nothing, (*call).unlock},
	{"POST /sign-in", Nothing, (*call).signInByPassword},
	{"POST /oidc/start", Nothing, (*call).departToProvider},
	{"POST /oidc/finish", Nothing, (*call).returnFromProvider},
	{"GET /oidc/callback", Page, (*call).homePage},
	{"POST /oidc/step-up/start", Visit, (*call).departToProvider},
	{"POST /oidc/step-up/finish", Visit, (*call).returnFromProvider},
	{"POST /leave", Visit, (*call).leave},
	{"GET /{$}", Page, (*call).homePage},
	{"GET /start", Page, (*call).startPage},
	{"GET /changes", Visit, (*call).changes},

	{"GET /sites", Page, (*call).sitesPage},
	{"GET /new-site", Page, (*call).newSitePage},
	{"GET /sites/{id}", Page, (*call).sitePage},
	{"GET /sites/{id}/edit", Page, (*call).editSitePage},
	{"POST /sites", Passphrase, (*call).addSite},
	{"POST /site-file", Passphrase, (*call).applySiteFile},
	{"POST /sites/{id}/edit", Passphrase, (*call).editSite},
	{"POST /sites/{id}/trust", Passphrase, (*call).trustOrigins},
	{"POST /sites/{id}/secret", Passphrase, (*call).setSecret},
	{"POST /sites/{id}/secret/remove", Passphrase, (*call).removeSecret},
	{"POST /sites/{id}/remove", Passphrase, (*call).removeSite},
	{"POST /sites/{id}/logout", Visit, (*call).logOut},
	// These two accept a changed form, so they also need the passphrase if the site pins its form.
	{"POST /sites/{id}/reset", Visit, (*call).reset},
	{"POST /sites/{id}/sign-in", Visit, (*call).signIn},
	{"GET /import", Page, (*call).importPage},
	{"POST /import", Passphrase, (*call).importFile},

	{"GET /approvals", Page, (*call).approvalsPage},
	{"POST /approvals/{id}", Visit, (*call).answer},
	{"GET /takeover/{id}", Page, (*call).takeoverPage},
	{"GET /takeover/{id}/view", Visit, (*call).drive},
	{"POST /takeover/{id}/continue", Visit, (*call).resume},
	{"POST /takeover/{id}/cancel", Visit, (*call).cancelRun},

	{"GET /agents", Page, (*call).agentsPage},
	{"GET /new-agent", Page, (*call).newAgentPage},
	{"GET /agents/{id}", Page, (*call).agentPage},
	{"GET /agents/{id}/tabs/{tab}", Page, (*call).tabPage},
	{"GET /agents/{id}/tabs/{tab}/view", Visit, (*call).watchTab},
	{"POST /agents", Passphrase, (*call).addAgent},
	{"POST /agents/{id}/grant", Passphrase, (*call).grant},
	{"POST /agents/{id}/allow", Passphrase, (*call).allow},
	{"POST /agents/{id}/revoke", Visit, (*call).revoke},
	{"POST /agents/{id}/disallow", Visit, (*call).disallow},
	{"POST /agents/{id}/remove", Visit, (*call).removeAgent},

	{"GET /fleet", Page, (*call).fleetPage},
	{"POST /nodes", Passphrase, (*call).addNode},
	{"POST /nodes/{id}/remove", Visit, (*call).removeNode},

	{"GET /people", Page, (*call).peoplePage},
	{"POST /people", Passphrase, (*call).addPerson},
	{"POST /people/{id}/password", Passphrase, (*call).setPassword},
	{"POST /people/{id}/allow", Passphrase, (*call).allowPerson},
	{"POST /people/{id}/remove", Passphrase, (*call).removePerson},

	{"GET /audit", Page, (*call).auditPage},
	{"GET /audit.csv", Visit, (*call).exportAudit},

	{"GET /mailbox", Page, (*call).mailboxPage},
	{"POST /mailbox", Passphrase, (*call).setMailbox},
	{"POST /mailbox/remove", Passphrase, (*call).removeMailbox},
}
