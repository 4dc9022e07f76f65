package server

import (
	"net/http"

	"usher/internal/fleet"
	"usher/internal/openapi"
	"usher/internal/tools"
)

// The shapes of the bus's answers. test/openapi holds the bus to them.
type (
	busRefusal struct {
		tools.Refusal
		Message string `json:"message,omitzero"`
		Status  string `json:"status,omitzero"`
		TaskID  string `json:"task_id,omitzero"`
	}
	taskProgress struct {
		TaskID string `json:"task_id"`
		Status string `json:"status"`
	}
	taskReceipt struct {
		taskProgress
		WorkKey string `json:"work_key"`
		Pending bool   `json:"pending" jsonschema:"It waits for depends_on"`
		Reason  string `json:"reason,omitzero"`
	}
	// taskResult is what usher's extension sends. Another node may send more, or less.
	taskResult struct {
		taskProgress
		From       string `json:"from"`
		Output     string `json:"output"`
		Reason     string `json:"reason"`
		ExitCode   int    `json:"exit_code"`
		Image      string `json:"image" jsonschema:"A data URL"`
		Truncated  bool   `json:"truncated"`
		Unanswered int    `json:"unanswered"`
	}
	taskResults struct {
		TaskID     string           `json:"task_id"`
		Results    []map[string]any `json:"results"`
		Count      int              `json:"count"`
		Unanswered int              `json:"unanswered"`
	}
	taskEnded struct {
		OK      bool   `json:"ok"`
		TaskID  string `json:"task_id"`
		WorkKey string `json:"work_key,omitzero"`
		Status  string `json:"status,omitzero"`
	}
	members struct {
		Agents []fleet.Presence `json:"agents"`
	}
	disconnection struct {
		OK   bool    `json:"ok"`
		Name *string `json:"disconnected"`
	}
	builders struct {
		Builders []struct {
			Name         string   `json:"name"`
			Role         string   `json:"role"`
			Machine      string   `json:"machine"`
			OS           string   `json:"os"`
			Capabilities []string `json:"capabilities"`
			WorkKey      string   `json:"work_key"`
		} `json:"builders"`
		Count int `json:"count"`
	}
	newWorkKey struct {
		Goal       any `json:"goal"`
		ProjectDir any `json:"project_dir"`
		Context    any `json:"context"`
	}
	workKey struct {
		WorkKey string `json:"work_key"`
	}
	workKeys struct {
		WorkKeys []string `json:"work_keys"`
		Count    int      `json:"count"`
	}
	busHealth struct {
		OK       bool   `json:"ok"`
		Version  string `json:"version"`
		WorkKeys int    `json:"work_keys"`
	}
)

func fleetRoutes() openapi.Group {
	master, member := []openapi.Token{openapi.Master}, []openapi.Token{openapi.Master, openapi.Node}
	waiting := []openapi.Param{
		openapi.Query("wait", "number", "Seconds to wait for the task to end, up to 600"),
		openapi.Query("after", "integer", "Of an inbox, the seq of the last line that you have read"),
	}
	polled := openapi.Answers{
		http.StatusOK:       openapi.AnyOf{openapi.Needs(taskResult{}, "task_id", "status"), taskResults{}},
		http.StatusAccepted: taskProgress{},
	}
	state := map[string]any{}
	return openapi.Group{
		Name: "fleet", About: "Tasks for lent browsers. A token may also be sent as `?token=`.", Refusal: busRefusal{},
		Routes: []openapi.Route{
			{Pattern: "POST /api/task", ID: "give_task", Summary: "Give a task. With a task_id it is safe to repeat.", Tokens: master,
				Request: openapi.Needs(fleet.Request{}, "instructions"), Answers: openapi.Answers{http.StatusCreated: taskReceipt{}}},
			{Pattern: "GET /api/task-result/{id}", ID: "get_task_result", Summary: "Read a task's result.", Tokens: master, Params: waiting, Answers: polled},
			{Pattern: "GET /api/task/{id}", ID: "get_task", Summary: "The same as get_task_result.", Tokens: master, Params: waiting, Answers: polled},
			{Pattern: "POST /api/task/{id}/cancel", ID: "cancel_task", Summary: "Cancel a task.", Tokens: master, Answers: answersOK(taskEnded{})},
			{Pattern: "POST /api/task/{id}/result", ID: "answer_task", Summary: "Store a task's result.", Tokens: member,
				Request: openapi.Needs(taskResult{}), Answers: answersOK(taskEnded{})},
			{Pattern: "GET /api/presence", ID: "list_members", Summary: "List who is connected.", Tokens: member,
				Params: []openapi.Param{openapi.Query("work_key", "string", "Only those on this key")}, Answers: answersOK(members{})},
			{Pattern: "DELETE /api/presence/{name}", ID: "disconnect_member", Summary: "Cut a member's connections.", Tokens: master, Answers: answersOK(disconnection{})},
			{Pattern: "GET /api/capabilities", ID: "list_builders", Summary: "List the members whose role is builder.", Tokens: member, Answers: answersOK(builders{})},
			{Pattern: "POST /api/work-keys", ID: "make_work_key", Summary: "Make a work key.", Tokens: master,
				Request: openapi.Needs(newWorkKey{}), Answers: openapi.Answers{http.StatusCreated: workKey{}}},
			{Pattern: "GET /api/work-keys", ID: "list_work_keys", Summary: "List the work keys.", Tokens: master, Answers: answersOK(workKeys{})},
			{Pattern: "GET /api/work-keys/latest", ID: "get_latest_work_key", Summary: "Name the work key of a task that names none.", Tokens: member, Answers: answersOK(workKey{})},
			{Pattern: "GET /api/state/{key}", ID: "get_state", Summary: "Read a work key's state.", Tokens: member, Answers: answersOK(state)},
			{Pattern: "PATCH /api/state/{key}", ID: "update_state", Summary: "Merge members into a work key's state.", Tokens: master, Request: state, Answers: answersOK(state)},
			{Pattern: "GET /api/health", ID: "bus_health", Summary: "Say whether the bus can use the store.", Answers: answersOK(busHealth{})},
			{Pattern: "GET /socket/websocket", ID: "join_bus", Summary: "Open the bus's Phoenix socket.", Tokens: member,
				Params: []openapi.Param{openapi.Query("vsn", "string", "2.0.0")}, Answers: openapi.Answers{http.StatusSwitchingProtocols: nil}},
		},
	}
}
