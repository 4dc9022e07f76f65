package hosted

import (
	"net/http"
	"slices"

	"usher/internal/access"
	api "usher/internal/hostedapi"
	"usher/internal/openapi"
	"usher/internal/owner"
)

// route is served by handle, which first says who may call it. The fields after that describe it.
type route struct {
	pattern string
	success int
	handle  func(*call) (any, error)

	id, summary     string
	caller          caller
	request, answer openapi.Body
}

// caller is what a request must carry.
type caller struct {
	tokens []openapi.Token
	params []openapi.Param
}

func (c caller) with(params ...openapi.Param) caller {
	return caller{c.tokens, slices.Concat(c.params, params)}
}

// routes are all that the door serves.
func routes() []route {
	var (
		version = openapi.Header(api.HeaderVersion, api.Version+" or later")
		device  = openapi.Header(api.HeaderDevice, "The credential from pairing")
		session = openapi.Header(api.HeaderSession, "The session's token")
		unless  = openapi.Query(api.QueryUnless, "string", "Wait for a version other than this")

		person = caller{tokens: []openapi.Token{openapi.Person}}
		opener = caller{tokens: []openapi.Token{openapi.Person, openapi.Workload}}.with(version, device)
		holder = opener.with(session)
		agent  = caller{tokens: []openapi.Token{openapi.Agent}}.with(version, device, session)
		needs  = openapi.Needs
	)
	confirmed := func(purpose string) caller {
		return person.with(openapi.Header(api.HeaderConfirm, "A step-up token for "+purpose))
	}
	const ok, created, empty = http.StatusOK, http.StatusCreated, http.StatusNoContent
	return []route{
		{"POST " + api.PathToken, ok, (*call).login,
			"sign_in_person", "Trade a person's password for an 8-hour token.", caller{}, needs(api.Login{}, "password"), api.Token{}},
		{"POST " + api.PathStepUp, ok, asPerson((*call).stepUp),
			"step_up", "Trade the password for a token that works once, for one purpose.", person, needs(api.StepUp{}, "method", "purpose", "password"), api.SteppedUp{}},

		{"POST " + api.PathDevices, created, asPerson((*call).pair),
			"pair_device", "Pair a device.", confirmed(api.PurposePair).with(version), needs(api.Pairing{}, "label", "public_key_pin"), api.Paired{}},
		{"GET " + api.PathDevices, ok, asPerson((*call).devices),
			"list_devices", "List devices, revoked ones too.", person, nil, api.Devices{}},
		{"DELETE " + api.PathDevices + "/{id}", empty, removing((*owner.Owner).RevokeDevice),
			"revoke_device", "Revoke a device.", person, nil, nil},
		{"POST " + api.PathBindings, created, asPerson((*call).bind),
			"add_binding", "Let a site's secrets leave for paired devices. Give a label or a name.", confirmed(api.PurposeBind),
			needs(api.Binding{}, "vault_id", "secret_path", "login_url", "allowed_hosts"), api.Binding{}},
		{"GET " + api.PathBindings, ok, asPerson((*call).bindings),
			"list_bindings", "List bindings.", person, nil, api.Bindings{}},
		{"DELETE " + api.PathBindings + "/{id}", empty, removing((*owner.Owner).Unbind),
			"remove_binding", "Remove a binding.", person, nil, nil},
		{"POST " + api.PathWorkloads, created, asPerson((*call).addWorkload),
			"add_workload", "Make a credential for an unattended bridge.", confirmed(api.PurposeWorkload), needs(api.Workload{}, "name", "agent", "device"), api.Workload{}},
		{"GET " + api.PathWorkloads, ok, asPerson((*call).workloads),
			"list_workloads", "List workload credentials.", person, nil, api.Workloads{}},
		{"DELETE " + api.PathWorkloads + "/{id}", empty, removing((*owner.Owner).RemoveWorkload),
			"remove_workload", "Remove a workload credential, whose id is its name.", person, nil, nil},

		{"POST " + api.AgentRoot + api.PathSessions, ok, (*call).openSession,
			"open_session", "Open a bridge's session.", opener, needs(api.OpenSession{}, "agent_id", "client_id"), api.Session{}},
		{"POST " + api.AgentRoot + api.PathFills, ok, inSession((*call).fill),
			"ask_for_grant", "Ask for a grant to type one secret.", agent, needs(api.Fill{}, "session_id", "binding_id", "frame_id", "tab_origin",
				"frame_origin", "generation", "current_generation", "form_path", "field_names", "redirect_chain"), api.Decision{}},
		{"POST " + api.AgentRoot + api.PathConsume, ok, inSession((*call).consume),
			"consume_grant", "Trade a grant for the secret's bytes.", holder, needs(api.Consume{}, "session_id", "grant_id", "generation"), openapi.Raw("application/octet-stream")},
		{"GET " + api.AgentRoot + api.PathPolicy, ok, (*call).policy,
			"get_policy", "Read the agent's grants and sites.", holder.with(unless), nil, api.Policy{}},
		{"POST " + api.AgentRoot + api.PathUses, ok, deciding((*access.Bridge).Agree),
			"ask_to_use", "Have one use of a site authorised and audited.", agent, needs(api.Use{}, "action", "id"), api.Decision{}},
		{"POST " + api.AgentRoot + api.PathApprovals, ok, deciding((*access.Bridge).Await),
			"await_approval", "Wait for a person's answer.", agent, needs(api.Await{}, "approval_id"), api.Decision{}},
		{"POST " + api.AgentRoot + api.PathKeys, ok, deciding((*access.Bridge).Key),
			"ask_for_key", "Ask for a grant to send an API key.", agent, needs(api.Use{}, "id"), api.Decision{}},
		{"POST " + api.AgentRoot + api.PathSecrets, empty, inSession((*call).keep),
			"store_secret", "Store what a sign-up or a capture made.", holder, needs(api.NewSecret{}, "site", "slot"), nil},
	}
}

// Routes describes the door. refusal is the body of an answer that the server gives before the door is reached.
func Routes(refusal openapi.Body) openapi.Group {
	g := openapi.Group{
		Name: "hosted vault", About: "How bridges on other machines use this vault. A denial is a 403 with its reason in `detail`.",
		Refusal: openapi.Either{openapi.Problem{Body: api.Problem{}}, refusal},
	}
	for _, r := range routes() {
		g.Routes = append(g.Routes, openapi.Route{
			Pattern: r.pattern, ID: r.id, Summary: r.summary, Tokens: r.caller.tokens, Params: r.caller.params,
			Request: r.request, Answers: openapi.Answers{r.success: r.answer},
		})
	}
	return g
}
