package access_test

import (
	"context"
	"encoding/json"
	"errors"
	"strings"
	"testing"

	"go.uber.org/goleak"

	"usher/internal/access"
	"usher/internal/outcome"
	"usher/internal/owner"
	"usher/internal/owner/ownertest"
	"usher/internal/seal"
	"usher/internal/secret"
	"usher/internal/site"
	"usher/internal/store"
	"usher/internal/vault"
	"usher/internal/vault/local"
	"usher/test/postgres"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(postgres.Main{M: m}) }

// world is a vault with its owner, and the Access that agents come through.
type world struct {
	*testing.T
	owner  *owner.Owner
	server *access.Access
	home   string
	url    string // of PostgreSQL, in place of home
	tokens map[string]string
}

func value(s string) secret.Value { return secret.New([]byte(s)) }

func inMemory(t *testing.T) *world {
	if wantsPostgres(t) {
		return onPostgres(t, true)
	}
	o := ownertest.New(t)
	return &world{T: t, owner: o, server: o.Access, tokens: map[string]string{}}
}

// onDisk gives the owner and the server a connection each, as two processes have, and tells neither of the other.
func onDisk(t *testing.T) *world {
	if wantsPostgres(t) {
		return onPostgres(t, false)
	}
	w := &world{T: t, home: t.TempDir(), tokens: map[string]string{}}
	w.must(vault.Init(t.Context(), w.home, value("p"), seal.Cheap))
	w.server = w.unlocked()
	w.owner = owner.New(w.unlocked(), func(context.Context) error { return nil })
	return w
}

func (w *world) locked(options access.Options) *access.Access {
	open, place := vault.Open, w.home
	if w.url != "" {
		open, place = vault.OpenShared, w.url
	}
	v, err := open(w.Context(), place)
	w.must(err)
	a, err := access.New(v, local.New(v), options)
	w.must(err)
	w.Cleanup(func() { _ = a.Close() })
	return a
}

func (w *world) unlocked() *access.Access {
	a := w.locked(access.Options{})
	w.must(a.Unlock(value("p")))
	return a
}

func (w *world) must(err error) {
	w.Helper()
	if err != nil {
		w.Fatal(err)
	}
}

// want checks that err is the outcome with this reason, or nil for "".
func (w *world) want(err error, reason outcome.Reason) *reply {
	w.Helper()
	o, _ := errors.AsType[outcome.Outcome](err)
	if o.Reason != reason || reason == "" && err != nil {
		w.Fatalf("got %v, want %q", err, reason)
	}
	return &reply{o.ApprovalID, o.RetryAfterMs}
}

type reply struct {
	ApprovalID   string
	RetryAfterMs int64
}

// apply stores ada's site at https://ID.invalid, with further settings in JSON.
func (w *world) apply(id string, settings ...string) {
	w.Helper()
	s := site.Site{ID: id, LoginURL: "https://" + id + ".invalid/login", Username: "ada"}
	w.must(json.Unmarshal([]byte("{"+strings.Join(settings, ",")+"}"), &s))
	_, err := w.owner.Apply(w.Context(), []site.Site{s})
	w.must(err)
}

// site is apply, with the password "ID password".
func (w *world) site(id string, settings ...string) {
	w.Helper()
	w.apply(id, settings...)
	w.must(w.owner.SetSecret(w.Context(), id, "password", value(id+" password")))
}

const withCapture = `"captures": [{"id": "key", "url": "/keys", "value": {"selector": "p"}}]`

func (w *world) agent(name string, ids ...string) *access.Agent {
	w.Helper()
	agent, token, err := w.owner.AddAgent(w.Context(), owner.NewAgent{Name: name, Sites: ids})
	w.must(err)
	w.tokens[name] = token
	return agent
}

func (w *world) try(agent *access.Agent, action access.Action, id string) error {
	_, err := w.server.Authorize(w.Context(), access.Request{Agent: agent, Action: action, ID: id})
	return err
}

func (w *world) permit(agent *access.Agent, action access.Action, id string) *access.Permit {
	w.Helper()
	p, err := w.server.Authorize(w.Context(), access.Request{Agent: agent, Action: action, ID: id})
	w.must(err)
	return p
}

func (w *world) begin(agent *access.Agent, action access.Action, id string) *access.Run {
	w.Helper()
	run, err := w.permit(agent, action, id).Begin(w.Context())
	w.must(err)
	w.Cleanup(func() { _ = run.End(access.Result{}) })
	return run
}

// submit is a whole sign-in to which the site answers with reason. It returns what stopped it from trying.
func (w *world) submit(agent *access.Agent, id string, answer outcome.Reason) error {
	w.Helper()
	run, err := w.permit(agent, access.SignIn, id).Begin(w.Context())
	if err != nil {
		return err
	}
	_, err = run.Secret("password")
	w.must(err)
	run.Submitted()
	result := outcome.Outcome{Status: outcome.Filled}
	if answer != "" {
		result = outcome.Because(answer)
	}
	w.must(run.End(access.Result{Outcome: result}, access.Blob{Kind: vault.Session, Data: []byte(id + " session")}))
	return nil
}

func (w *world) holds(want string) func(secret.Value, error) {
	return func(got secret.Value, err error) {
		w.Helper()
		if err != nil || !got.Equal(value(want)) {
			w.Fatalf("did not get %q: %v", want, err)
		}
	}
}

func (w *world) sql(statement string, args ...any) {
	w.Helper()
	w.must(w.owner.Vault.DB.Write(w.Context(), func(tx *store.Tx) error {
		_, err := tx.Exec(statement, args...)
		return err
	}))
}

// log returns an agent's durable audit rows, one "action site outcome reason" each.
func (w *world) log(agent string) string {
	w.Helper()
	events, err := w.owner.Events(store.Filter{Agent: agent})
	w.must(err)
	var rows []string
	for _, e := range events {
		rows = append(rows, strings.Join(strings.Fields(e.Action+" "+e.Site+" "+e.Outcome+" "+e.Reason), " ")+strings.Repeat("+", e.Calls-1))
	}
	return strings.Join(rows, "; ")
}

// unwanted returns the hosts that an agent's browser must forget, and marks them forgotten.
func (w *world) unwanted(agent *access.Agent) string {
	w.Helper()
	hosts, done, err := w.server.Unwanted(agent)
	w.must(err)
	w.must(done(w.Context()))
	return strings.Join(hosts.Strings(), " ")
}

func same[T comparable](t testing.TB, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("got %v\nwant %v", got, want)
	}
}
