package hands

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"usher/internal/cdp"
	"usher/internal/page"
)

// remote is a value in the page's own world.
type remote struct {
	Type        string `json:"type"`
	Value       any    `json:"value"`
	Description string `json:"description"`
	ObjectID    string `json:"objectId"`
	Subtype     string `json:"subtype"`
	Preview     struct {
		Properties []struct {
			Name  string `json:"name"`
			Value string `json:"value"`
		} `json:"properties"`
	} `json:"preview"`
}

func (r remote) String() string {
	switch {
	case r.Subtype == "null":
		return "null"
	case r.Type == "undefined":
		return r.Type
	case len(r.Preview.Properties) > 0 && r.Subtype != "error" && r.Subtype != "node":
		var members []string
		for _, p := range r.Preview.Properties {
			members = append(members, p.Name+": "+p.Value)
		}
		return "{" + strings.Join(members, ", ") + "}"
	case r.Description != "" || r.Value == nil:
		return r.Description
	}
	return fmt.Sprint(r.Value)
}

type evaluation struct {
	Result remote     `json:"result"`
	Thrown *exception `json:"exceptionDetails"`
}

type exception struct {
	Text      string `json:"text"`
	Exception remote `json:"exception"`
}

func (e *exception) String() string {
	if text := e.Exception.String(); text != "" {
		return text
	}
	return e.Text
}

// written calls the agent's function, or takes its expression's value, and writes the result.
const written = `async function (asString, element) {
  const value = await (typeof this.value === 'function' ? this.value.call(undefined, element) : this.value);
  if (asString) return String(value);
  const plain = (_, v) => v instanceof Node ? '<' + v.nodeName.toLowerCase() + '>' : v instanceof Map ? Object.fromEntries(v) :
    v instanceof Set ? [...v] : v instanceof Error || typeof v === 'bigint' ? String(v) : v;
  try { return (typeof value === 'number' ? undefined : JSON.stringify(value, plain)) ?? String(value); } catch { return String(value); }
}`

// Evaluate runs a function, or an expression, in the page's own world. With a
// target, the function gets that element. The result is JSON where it can be.
func (d *Driver) Evaluate(ctx context.Context, source, target string, asString bool) (string, error) {
	t, err := d.tab(ctx)
	if err != nil {
		return "", err
	}
	const group = "usher-evaluate"
	session, element := t.Session, cdp.Params{}
	boxed := "({ value: (" + strings.TrimRight(source, "; \t\r\n") + "\n) })"
	method, params := "Runtime.evaluate", cdp.Params{"expression": boxed, "objectGroup": group, "userGesture": true}
	if target != "" {
		var id string
		if session, id, err = t.inPageWorld(ctx, target, group); err != nil {
			return "", err
		}
		element["objectId"] = id
		method, params = "Runtime.callFunctionOn", cdp.Params{"functionDeclaration": "() => " + boxed, "objectId": id}
	}
	defer session.Start("Runtime.releaseObjectGroup", cdp.Params{"objectGroup": group})

	d.did = "The script is waiting."
	var e evaluation
	err = session.Call(ctx, method, params, &e)
	if err == nil && e.Thrown == nil {
		box := e.Result.ObjectID
		e = evaluation{}
		err = session.Call(ctx, "Runtime.callFunctionOn", cdp.Params{
			"functionDeclaration": written, "objectId": box, "arguments": []cdp.Params{{"value": asString}, element},
			"awaitPromise": true, "returnByValue": true, "userGesture": true,
		}, &e)
	}
	if _, refused := errors.AsType[*cdp.Error](err); refused {
		return "", page.ErrGone
	}
	if err != nil {
		if !errors.Is(err, errDialog) {
			session.Start("Runtime.terminateExecution", nil) // an endless loop would keep the tab for good
		}
		return "", err
	}
	if e.Thrown != nil {
		return "", fail(ScriptError, "%s", clip(e.Thrown.String(), 2000))
	}
	return e.Result.String(), nil
}

// inPageWorld returns a handle that the page's own script would see as the target.
func (t *tab) inPageWorld(ctx context.Context, target, group string) (*cdp.Session, string, error) {
	doc, element, err := t.element(ctx, target)
	if err != nil {
		return nil, "", err
	}
	node, err := nodeOf(ctx, doc, element)
	if err != nil {
		return nil, "", err
	}
	var resolved struct {
		Object remote `json:"object"`
	}
	err = doc.Session.Call(ctx, "DOM.resolveNode", cdp.Params{"backendNodeId": node, "objectGroup": group}, &resolved)
	return doc.Session, resolved.Object.ObjectID, err
}
