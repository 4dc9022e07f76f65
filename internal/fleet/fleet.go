// Package fleet carries tasks from masters, which are agents made with --fleet,
// to nodes, which are browsers that people lend, and carries results back.
//
// A door calls [Fleet.Authenticate], and then [Fleet.Submit], [Fleet.Await] or
// [Fleet.Join]. Whatever a call confirms is in the store by then, so killing the
// process loses nothing; only presence and the wake-ups are in memory. A task is
// sent again until its node acknowledges it, and never after. The package does
// not read a task's instructions, and no secret of the vault passes through it.
package fleet

import (
	"context"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"usher/internal/access"
	"usher/internal/seal"
	"usher/internal/store"
)

// Refusal is an error whose text is for the caller.
type Refusal struct {
	Reason  string `json:"reason"`
	Message string `json:"message"`
	// Name is the node whose token was used, when it tried to join as another.
	Name string `json:"name,omitempty"`
}

func (r *Refusal) Error() string { return r.Message }

// The reasons of a Refusal.
const (
	BadRequest   = "bad_request"
	Unauthorized = "unauthorized"
	Forbidden    = "forbidden"
	UnknownTask  = "unknown_task"
	Conflict     = "conflict"
	TooLarge     = "too_large"
)

// Refuse returns a *Refusal.
func Refuse(reason, format string, args ...any) error {
	return &Refusal{Reason: reason, Message: fmt.Sprintf(format, args...)}
}

// Object is a JSON object whose members pass through unread.
type Object map[string]jsontext.Value

// A page's text, cut anywhere, may hold half a surrogate pair.
var lenient = jsontext.AllowInvalidUTF8(true)

// Encode returns v as JSON. V holds nothing that JSON cannot.
func Encode(v any) jsontext.Value {
	encoded, err := json.Marshal(v, lenient, json.Deterministic(true))
	if err != nil {
		panic(err)
	}
	return encoded
}

// Decode reads JSON as [Encode] writes it.
func Decode(encoded []byte, into any) error { return json.Unmarshal(encoded, into, lenient) }

// Text returns a member that is a string, or "".
func (o Object) Text(name string) (text string) {
	_ = Decode(o[name], &text)
	return text
}

func timestamp(t time.Time) string { return t.UTC().Format("2006-01-02T15:04:05.000Z") }

// Fleet is the running bus. It is safe for concurrent use.
type Fleet struct {
	access *access.Access
	db     *store.DB
	log    *slog.Logger
	roster roster
	polls  polls

	sweepNow chan struct{}
	stop     func()
}

// New starts a fleet on a, which may be locked.
func New(a *access.Access, log *slog.Logger) *Fleet {
	f := &Fleet{access: a, db: a.Vault.DB, log: log, sweepNow: make(chan struct{}, 1)}
	life, end := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { f.sweepLoop(life) })
	unwatch := a.Watch(func(c access.Change) { f.onChange(life, c) })
	f.stop = func() {
		unwatch()
		end()
		running.Wait()
	}
	return f
}

// Close stops the fleet's own work. Members are their doors' to end.
func (f *Fleet) Close() { f.stop() }

// change is a write in progress, with what to do once it is durable.
type change struct {
	*store.Tx
	fleet   *Fleet
	key     *seal.Key
	now     time.Time
	effects []func()
}

func (c *change) then(effect func()) { c.effects = append(c.effects, effect) }

func (c *change) exec(query string, args ...any) error {
	_, err := c.Exec(query, args...)
	return err
}

// write runs do in a commit that concurrent writes share.
func (f *Fleet) write(ctx context.Context, do func(*change) error) error {
	key, err := f.access.Vault.Key()
	if err != nil {
		return err
	}
	c := &change{fleet: f, key: key}
	err = f.access.Audited(ctx, func(tx *store.Tx) error {
		c.Tx, c.now = tx, time.Now()
		return do(c)
	})
	if err == nil {
		for _, effect := range c.effects {
			effect()
		}
	}
	return err
}
