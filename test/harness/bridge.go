package harness

// AgentWithToken returns the agent that holds a token made elsewhere, as on a bridge's hosted vault.
func (u *Usher) AgentWithToken(token string) *Agent { return Agent{Token: token, u: u}.at(u.URL) }
