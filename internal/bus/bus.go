// Package bus serves the fleet in DureClaw's protocol: a Phoenix socket, with the
// version 2 serializer, and REST routes under /api.
//
// Mount [Bus.ServeSocket] and [Bus.REST]. The package only translates: who may do
// what, and what is stored, is package fleet's. It leaves Origin and Host to the
// server, and has none of DureClaw's mailboxes, metrics or self-enrolment.
package bus

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"net/http"
	"strings"
	"sync"

	"usher/internal/access"
	"usher/internal/fleet"
	"usher/internal/outcome"
	"usher/internal/vault"
)

// maxMessage has room for an output of 2,000,000 characters, each escaped, and a picture.
const maxMessage = 24 << 20

// unavailable is the reason after which a caller should try again.
const unavailable = "unavailable"

// Bus is the fleet's door.
type Bus struct {
	fleet   *fleet.Fleet
	log     *slog.Logger
	news    news
	sockets sync.WaitGroup
}

// New returns the door to f.
func New(f *fleet.Fleet, log *slog.Logger) *Bus { return &Bus{fleet: f, log: log} }

// Wait returns when every socket has ended, as each does with its request's context.
func (b *Bus) Wait() { b.sockets.Wait() }

func (b *Bus) revoked(r *http.Request) bool {
	_, err := b.fleet.Authenticate(Token(r))
	return errors.As(err, new(*fleet.Refusal))
}

// refusal is what a caller is told of an error. Any other text stays in the log.
func (b *Bus) refusal(err error) *fleet.Refusal {
	if r, ok := errors.AsType[*fleet.Refusal](err); ok {
		return r
	}
	switch {
	case errors.Is(err, vault.ErrLocked):
		return &fleet.Refusal{Reason: unavailable, Message: vault.ErrLocked.Error()}
	case outcome.Is(err, outcome.PolicyDenied):
		return &fleet.Refusal{Reason: fleet.Forbidden, Message: "this agent is not a master any more"}
	}
	if !errors.Is(err, context.Canceled) {
		b.log.Error("the fleet cannot use the store", "error", err)
	}
	return &fleet.Refusal{Reason: unavailable, Message: "the store cannot be used; try again"}
}

var statuses = map[string]int{
	fleet.BadRequest:   http.StatusBadRequest,
	fleet.Unauthorized: http.StatusUnauthorized,
	fleet.Forbidden:    http.StatusForbidden,
	fleet.UnknownTask:  http.StatusNotFound,
	fleet.Conflict:     http.StatusConflict,
	fleet.TooLarge:     http.StatusRequestEntityTooLarge,
	unavailable:        http.StatusServiceUnavailable,
}

type object = map[string]any

func respond(w http.ResponseWriter, status int, body any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_, _ = w.Write(fleet.Encode(body)) // a client that has left needs no answer
}

func (b *Bus) refuse(w http.ResponseWriter, err error) {
	r := b.refusal(err)
	respond(w, statuses[r.Reason], object{"error": r.Reason, "message": r.Message})
}

// Token returns a request's token. Phoenix clients can send it only in the query.
func Token(r *http.Request) string {
	query := r.URL.Query()
	return cmp.Or(access.TokenIn(r.Header.Get("Authorization")), strings.TrimSpace(cmp.Or(query.Get("token"), query.Get("secret"))))
}
