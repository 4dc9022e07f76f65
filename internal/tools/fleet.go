package tools

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"strings"
	"time"

	"usher/internal/access"
	"usher/internal/fleet"
	"usher/internal/outcome"
	"usher/internal/vault"
)

// fleetWait keeps a call below the minute at which MCP clients commonly give up.
const fleetWait = 50 * time.Second

type fleetRun struct {
	Instructions string   `json:"instructions,omitzero" help:"[TABS], [OPEN] url, [FETCH] url, [OUTLINE], [DOM] css, [CLICK] css or @N, [FILL] css = value, [WAIT] css, [SHOT] inline, [JS] code. [DOM@text] picks a tab by URL"`
	To           string   `json:"to,omitzero" help:"A node; default all"`
	WorkKey      string   `json:"work_key,omitzero" hidden:""`
	TaskID       string   `json:"task_id,omitzero" help:"Alone, waits again"`
	Wait         *float64 `json:"wait,omitzero" help:"Seconds"`
}

type fleetNode struct {
	Name    string `json:"name"`
	Online  bool   `json:"online"`
	WorkKey string `json:"work_key,omitzero"`
}

type fleetNodes struct {
	Nodes []fleetNode `json:"nodes"`
}

// Fleet returns the tools of a master.
func Fleet(f *fleet.Fleet) []Tool {
	masters := func(o access.Offers) bool { return o.Fleet }
	return []Tool{
		New(Spec{Name: "fleet_nodes", Description: "List the browsers that people lend.", ReadOnly: true, Offered: masters},
			func(_ context.Context, c *Call, _ struct{}) (fleetNodes, error) {
				list, err := listNodes(f, c.Agent.ID)
				return list, fleetError(err)
			}),
		New(Spec{Name: "fleet_run", Description: "Run one task in a lent browser, signed in as its person.", Offered: masters},
			func(ctx context.Context, c *Call, args fleetRun) (Text, error) {
				state, err := runTask(ctx, f, c.Agent.ID, args)
				return describeTask(state), fleetError(err)
			}),
	}
}

func fleetError(err error) error {
	switch refusal, refused := errors.AsType[*fleet.Refusal](err); {
	case err == nil:
		return nil
	case refused:
		return Invalidf("%s", refusal.Message)
	case errors.Is(err, vault.ErrLocked):
		return outcome.Because(outcome.VaultLocked)
	}
	return fmt.Errorf("%w: %w", outcome.Of(err, outcome.BackendUnavailable), err)
}

// listNodes has an entry for each connected profile, and for each node with none.
func listNodes(f *fleet.Fleet, agentID string) (list fleetNodes, err error) {
	master, err := f.Master(agentID)
	if err != nil {
		return list, err
	}
	nodes, err := f.Nodes(master.Person)
	for _, node := range nodes {
		for _, p := range node.Online {
			list.Nodes = append(list.Nodes, fleetNode{Name: p.Name, Online: true, WorkKey: p.WorkKey})
		}
		if len(node.Online) == 0 {
			list.Nodes = append(list.Nodes, fleetNode{Name: node.Name})
		}
	}
	return list, err
}

func runTask(ctx context.Context, f *fleet.Fleet, agentID string, args fleetRun) (state fleet.State, err error) {
	master, err := f.Master(agentID)
	if err != nil {
		return state, err
	}
	if state.ID = args.TaskID; args.Instructions != "" || state.ID == "" {
		if state, err = f.Submit(ctx, master, fleet.Request{ID: args.TaskID, Instructions: args.Instructions, To: args.To, WorkKey: args.WorkKey}); err != nil {
			return state, err
		}
	}
	wait := fleetWait
	if args.Wait != nil {
		wait = time.Duration(min(max(*args.Wait, 0), fleet.MaxWait.Seconds()) * float64(time.Second))
	}
	return f.Await(ctx, master, state.ID, wait, 0)
}

// describeTask is ok only if every node is done. Of several pictures it carries the first.
func describeTask(state fleet.State) Text {
	text := Text{Status: outcome.OK}
	results := state.Read()
	var parts []string
	for _, r := range results {
		if r.Status != "done" && text.Status == outcome.OK {
			text.Outcome = outcome.Outcome{Status: outcome.Error, Reason: outcome.Reason(cmp.Or(r.Reason, r.Status))}
		}
		if len(results)+state.Unanswered > 1 {
			parts = append(parts, fmt.Sprintf("== %s: %s", r.From, cmp.Or(r.Reason, r.Status)))
		}
		parts = append(parts, r.Output)
		if data, ok := strings.CutPrefix(r.Image, "data:image/jpeg;base64,"); ok && text.Image == nil {
			if image, err := base64.StdEncoding.DecodeString(data); err == nil {
				text.Image, text.MIMEType = image, "image/jpeg"
			}
		}
	}
	if state.Status != fleet.Finished {
		text.Outcome = outcome.Because(outcome.Timeout)
		parts = append(parts, fmt.Sprintf("The task is still %s. Do not send it again: call fleet_run with only task_id %q.", state.Status, state.ID))
	}
	text.Text = strings.Join(parts, "\n")
	return text
}
