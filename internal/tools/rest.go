package tools

import (
	"bytes"
	"encoding/json/v2"
	"errors"
	"fmt"
	"io"
	"net/http"

	"usher/internal/access"
)

// ServeCall answers POST /v1/tools/{name}. The body is the arguments.
func (t *Table) ServeCall(w http.ResponseWriter, r *http.Request, agent *access.Agent) {
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, MaxRequest))
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		Refuse(w, http.StatusRequestEntityTooLarge, fmt.Sprintf("a request is limited to %d MiB", MaxRequest>>20))
		return
	}
	if err != nil {
		Refuse(w, http.StatusBadRequest, "the request's body was cut short")
		return
	}
	// Windows editors and PowerShell start a file with a byte order mark.
	body = bytes.TrimPrefix(body, []byte("\ufeff"))
	result, err := t.Call(r.Context(), Call{Agent: agent}, r.PathValue("name"), body)
	switch mistake, _ := errors.AsType[*RequestError](err); {
	case mistake == nil:
		answer(w, http.StatusOK, result)
	case mistake.NoSuchTool:
		Refuse(w, http.StatusNotFound, mistake.text+"; GET /v1/tools lists them")
	default:
		Refuse(w, http.StatusBadRequest, mistake.text)
	}
}

type toolList struct {
	Tools []listing `json:"tools"`
}

// ServeList answers GET /v1/tools with the list that MCP gives.
func (t *Table) ServeList(w http.ResponseWriter, _ *http.Request, agent *access.Agent) {
	listed, offers := []listing{}, t.offersTo(agent)
	for i := range t.tools {
		if t.tools[i].offered(offers) {
			listed = append(listed, listingOf(t.tools[i].describe()))
		}
	}
	answer(w, http.StatusOK, t.encode(toolList{listed}))
}

// Refusal is the answer to a request that is at fault.
type Refusal struct {
	Error string `json:"error"`
}

// Refuse sends a Refusal.
func Refuse(w http.ResponseWriter, code int, why string) {
	body, _ := json.Marshal(Refusal{why}, lenient)
	answer(w, code, body)
}

func answer(w http.ResponseWriter, code int, body []byte) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(code)
	_, _ = w.Write(append(body, '\n')) // a client that has left needs no answer
}
