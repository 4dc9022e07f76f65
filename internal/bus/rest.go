package bus

import (
	"bytes"
	"cmp"
	"encoding/json/v2"
	"errors"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"usher/internal/config"
	"usher/internal/fleet"
)

// route answers a request with a status and a body.
type route func(*http.Request, fleet.Caller) (int, any, error)

// REST returns the routes under /api.
func (b *Bus) REST() http.Handler {
	mux := http.NewServeMux()
	for _, r := range []struct {
		pattern string
		nodes   bool // whether a node's token will do
		serve   route
	}{
		{"POST /api/task", false, b.submit},
		{"GET /api/task/{id}", false, b.poll},
		{"GET /api/task-result/{id}", false, b.poll},
		{"POST /api/task/{id}/cancel", false, b.cancel},
		{"POST /api/task/{id}/result", true, b.answer},
		{"GET /api/presence", true, b.presence},
		{"DELETE /api/presence/{name}", false, b.disconnect},
		{"GET /api/capabilities", true, b.capabilities},
		{"POST /api/work-keys", false, b.makeKey},
		{"GET /api/work-keys", false, b.listKeys},
		{"GET /api/work-keys/latest", true, b.latestKey},
		{"GET /api/state/{key}", true, b.keyState},
		{"PATCH /api/state/{key}", false, b.updateKey},
	} {
		mux.HandleFunc(r.pattern, func(w http.ResponseWriter, req *http.Request) {
			caller, err := b.fleet.Authenticate(Token(req))
			if err == nil && caller.Node != nil && !r.nodes {
				err = fleet.Refuse(fleet.Forbidden, "a node's token cannot do this; use a master's, from `usher agent add NAME --fleet`")
			}
			status, body := 0, any(nil)
			if err == nil {
				req.Body = http.MaxBytesReader(w, req.Body, maxMessage)
				status, body, err = r.serve(req, caller)
			}
			if err != nil {
				b.refuse(w, err)
				return
			}
			respond(w, status, body)
		})
	}
	mux.HandleFunc("GET /api/health", func(w http.ResponseWriter, _ *http.Request) {
		if keys, err := b.fleet.CountKeys(); err != nil {
			b.refuse(w, err)
		} else {
			respond(w, http.StatusOK, object{"ok": true, "version": config.Version(), "work_keys": keys})
		}
	})
	mux.HandleFunc("/api/", func(w http.ResponseWriter, _ *http.Request) {
		respond(w, http.StatusNotFound, object{"error": "not found"})
	})
	return mux
}

// decode reads a JSON object. None at all is an empty one.
func decode(encoded []byte, into any) error {
	if encoded = bytes.TrimSpace(bytes.TrimPrefix(encoded, []byte("\ufeff"))); len(encoded) == 0 || string(encoded) == "null" {
		encoded = []byte("{}")
	}
	err := fleet.Decode(encoded, into)
	if wrong, ok := errors.AsType[*json.SemanticError](err); ok && wrong.JSONPointer != "" {
		return fleet.Refuse(fleet.BadRequest, "%.60s has the wrong type", wrong.JSONPointer[1:])
	}
	if err != nil {
		return fleet.Refuse(fleet.BadRequest, "send one JSON object, with no member twice")
	}
	return nil
}

func read(r *http.Request, into any) error {
	body, err := io.ReadAll(r.Body)
	if errors.As(err, new(*http.MaxBytesError)) {
		return fleet.Refuse(fleet.TooLarge, "a request may have up to %d bytes", maxMessage)
	}
	if err != nil {
		return fleet.Refuse(fleet.BadRequest, "the request was cut short")
	}
	return decode(body, into)
}

// receipt is what a master is told on giving a task.
func receipt(state fleet.State) object {
	status, reason := state.Verdict()
	body := object{"task_id": state.ID, "work_key": state.WorkKey, "pending": state.Held, "status": status}
	if reason != "" {
		body["reason"] = reason
	}
	return body
}

func (b *Bus) submit(r *http.Request, caller fleet.Caller) (int, any, error) {
	var req fleet.Request
	if err := read(r, &req); err != nil {
		return 0, nil, err
	}
	state, err := b.fleet.Submit(r.Context(), caller, req)
	return http.StatusCreated, receipt(state), err
}

func (b *Bus) poll(r *http.Request, caller fleet.Caller) (int, any, error) {
	id := r.PathValue("id")
	wait, err := strconv.ParseFloat(cmp.Or(r.URL.Query().Get("wait"), "0"), 64)
	if valid := err == nil && wait >= 0; !valid {
		return 0, nil, fleet.Refuse(fleet.BadRequest, "wait is a number of seconds")
	}
	after, err := strconv.ParseInt(cmp.Or(r.URL.Query().Get("after"), "0"), 10, 64)
	if err != nil {
		return 0, nil, fleet.Refuse(fleet.BadRequest, "after is the seq of the last line that you have read")
	}
	state, err := b.fleet.Await(r.Context(), caller, id, time.Duration(min(wait, fleet.MaxWait.Seconds())*float64(time.Second)), after)
	refusal, refused := errors.AsType[*fleet.Refusal](err)
	switch {
	case refused && refusal.Reason == fleet.UnknownTask:
		return http.StatusNotFound, object{"status": "unknown", "task_id": id, "error": refusal.Reason, "message": refusal.Message}, nil
	case len(state.Results) == 0:
		return http.StatusAccepted, object{"status": state.Status, "task_id": id}, err
	case len(state.Results) == 1 && state.Unanswered == 0:
		return http.StatusOK, state.Results[0], err
	case len(state.Results) == 1:
		var only fleet.Object
		if err := cmp.Or(err, fleet.Decode(state.Results[0], &only)); err != nil {
			return 0, nil, err
		}
		only["unanswered"] = fleet.Encode(state.Unanswered)
		return http.StatusOK, only, nil
	}
	return http.StatusOK, object{"task_id": id, "results": state.Results, "count": len(state.Results), "unanswered": state.Unanswered}, err
}

func (b *Bus) cancel(r *http.Request, caller fleet.Caller) (int, any, error) {
	state, err := b.fleet.Cancel(r.Context(), caller, r.PathValue("id"))
	status, _ := state.Verdict()
	return http.StatusOK, object{"ok": true, "task_id": state.ID, "work_key": state.WorkKey, "status": status}, err
}

func (b *Bus) answer(r *http.Request, caller fleet.Caller) (int, any, error) {
	var result fleet.Object
	if err := read(r, &result); err != nil {
		return 0, nil, err
	}
	id := r.PathValue("id")
	return http.StatusOK, object{"ok": true, "task_id": id}, b.fleet.Answer(r.Context(), caller, id, result)
}

func (b *Bus) presence(r *http.Request, caller fleet.Caller) (int, any, error) {
	return http.StatusOK, object{"agents": b.fleet.Present(caller.Person, r.URL.Query().Get("work_key"))}, nil
}

func (b *Bus) disconnect(r *http.Request, caller fleet.Caller) (int, any, error) {
	name := r.PathValue("name")
	was, err := b.fleet.Disconnect(r.Context(), caller, name)
	if !was {
		return http.StatusOK, object{"ok": true, "disconnected": nil}, err
	}
	return http.StatusOK, object{"ok": true, "disconnected": name}, err
}

func (b *Bus) capabilities(_ *http.Request, caller fleet.Caller) (int, any, error) {
	var builders []object
	for _, p := range b.fleet.Present(caller.Person, "") {
		system := "unknown"
		if i := slices.IndexFunc(p.Capabilities, func(c string) bool { return strings.HasPrefix(c, "os:") }); i >= 0 {
			system = strings.TrimPrefix(p.Capabilities[i], "os:")
		}
		if p.Role == "builder" {
			builders = append(builders, object{"name": p.Name, "role": p.Role, "machine": p.Machine, "os": system, "capabilities": p.Capabilities, "work_key": p.WorkKey})
		}
	}
	return http.StatusOK, object{"builders": builders, "count": len(builders)}, nil
}

func (b *Bus) makeKey(r *http.Request, caller fleet.Caller) (int, any, error) {
	var given fleet.Object
	if err := read(r, &given); err != nil {
		return 0, nil, err
	}
	fields := fleet.Object{}
	for from, to := range map[string]string{"goal": "goal", "project_dir": "project_dir", "context": "shared_context"} {
		if given[from] != nil {
			fields[to] = given[from]
		}
	}
	state, err := b.fleet.UpdateKey(r.Context(), caller, "", fields)
	return http.StatusCreated, object{"work_key": state.Text("work_key")}, err
}

func (b *Bus) listKeys(_ *http.Request, caller fleet.Caller) (int, any, error) {
	keys, err := b.fleet.WorkKeys(caller.Person)
	return http.StatusOK, object{"work_keys": keys, "count": len(keys)}, err
}

func (b *Bus) latestKey(_ *http.Request, caller fleet.Caller) (int, any, error) {
	key, err := b.fleet.LatestKey(caller.Person)
	if key == "" {
		return http.StatusNotFound, object{"error": "no work keys yet"}, err
	}
	return http.StatusOK, object{"work_key": key}, err
}

func (b *Bus) keyState(r *http.Request, caller fleet.Caller) (int, any, error) {
	state, err := b.fleet.KeyState(caller.Person, r.PathValue("key"))
	return http.StatusOK, state, err
}

func (b *Bus) updateKey(r *http.Request, caller fleet.Caller) (int, any, error) {
	var fields fleet.Object
	if err := read(r, &fields); err != nil {
		return 0, nil, err
	}
	state, err := b.fleet.UpdateKey(r.Context(), caller, r.PathValue("key"), fields)
	return http.StatusOK, state, err
}
