// Package hosted is the door through which bridges on other machines use this
// vault. It speaks package hostedapi: 1Claw's routes, and usher's beside them.
//
// [Mount] it on a mux. It reads requests and writes answers; packages access and
// owner decide.
package hosted

import (
	"encoding/json/v2"
	"errors"
	"io"
	"log/slog"
	"net/http"
	"strings"

	"usher/internal/access"
	"usher/internal/secret"
)

type door struct {
	access *access.Access
	log    *slog.Logger
}

// call is one request. A handler returns the answer's body, or nil if it has none or has written it.
type call struct {
	*door
	*http.Request
	w http.ResponseWriter
}

// Mount adds the door's routes to mux.
func Mount(mux *http.ServeMux, a *access.Access, log *slog.Logger) {
	d := &door{a, log}
	for _, route := range routes() {
		mux.HandleFunc(route.pattern, func(w http.ResponseWriter, r *http.Request) {
			c := &call{d, r, w}
			w.Header().Set("Cache-Control", "no-store")
			switch answer, err := route.handle(c); {
			case err != nil:
				c.refuse(err)
			case answer != nil:
				c.send(route.success, "application/json", answer)
			case route.success == http.StatusNoContent:
				w.WriteHeader(route.success)
			}
		})
	}
}

func (c *call) send(status int, contentType string, body any) {
	c.w.Header().Set("Content-Type", contentType)
	c.w.WriteHeader(status)
	_ = json.MarshalWrite(c.w, body) // a client that has left needs no answer
}

// mostBytes has room for the largest secret in base64.
const mostBytes = 2 * secret.MaxSize

// read decodes the body. Its error quotes none of it, since it may hold a password.
func (c *call) read(into any) error {
	body, err := io.ReadAll(http.MaxBytesReader(c.w, c.Body, mostBytes))
	defer clear(body)
	if err != nil {
		return problem(http.StatusRequestEntityTooLarge, "the body must be at most 128 KiB")
	}
	if json.Unmarshal(body, into) != nil {
		return problem(http.StatusBadRequest, "the body must be one JSON object, with each field once and of its documented type")
	}
	return nil
}

// bearer says whose token the request carries.
func (c *call) bearer() (access.Bearer, error) {
	token := access.TokenIn(c.Header.Get("Authorization"))
	switch {
	case token == "":
		return access.Bearer{}, problem(http.StatusUnauthorized, "send the header Authorization: Bearer TOKEN")
	case strings.HasPrefix(token, access.PersonTokenPrefix):
		p, err := c.access.AuthenticatePerson(token)
		if err != nil {
			return access.Bearer{}, err
		}
		return access.Bearer{Person: p.ID}, nil
	case strings.HasPrefix(token, access.WorkloadPrefix):
		w, err := c.access.AuthenticateWorkload(token)
		if err != nil {
			return access.Bearer{}, err
		}
		return access.Bearer{Person: w.Person, Workload: w}, nil
	}
	agent, err := c.access.Authenticate(token)
	if err != nil {
		return access.Bearer{}, err
	}
	return access.Bearer{Person: agent.Person, Agent: agent}, nil
}

// restate gives one error another status.
func restate(err, target error, status int) error {
	if errors.Is(err, target) {
		return problem(status, target.Error())
	}
	return err
}
