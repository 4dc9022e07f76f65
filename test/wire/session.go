package wire

import (
	"context"
	"fmt"
	"strings"

	"usher/internal/cdp"
)

// Result is a command's, decoded.
type Result map[string]any

// Text returns the field at a path, printed.
func (r Result) Text(path ...string) string {
	var value any = map[string]any(r)
	for _, name := range path {
		object, _ := value.(map[string]any)
		if value = object[name]; value == nil {
			return ""
		}
	}
	return fmt.Sprint(value)
}

// Try runs a command that may fail.
func (s Session) Try(method string, params any) (result Result, err error) {
	ctx, cancel := context.WithTimeout(s.t.Context(), patience)
	defer cancel()
	err = s.Call(ctx, method, params, &result)
	return result, err
}

// Do runs a command that must succeed.
func (s Session) Do(method string, params any) Result {
	s.t.Helper()
	result, err := s.Try(method, params)
	if err != nil {
		s.t.Fatal(err)
	}
	return result
}

// Refused runs a command that must fail with an error that holds why.
func (s Session) Refused(why, method string, params any) {
	s.t.Helper()
	if result, err := s.Try(method, params); err == nil || !strings.Contains(err.Error(), why) {
		s.t.Errorf("%s %.200v: got %.200v, %v; want an error with %q", method, params, fmt.Sprint(result), err, why)
	}
}

// Child returns a session that has been announced.
func (s Session) Child(id string) Session {
	s.Session = s.Conn().Session(id)
	return s
}

// Attach opens a session on a target.
func (s Session) Attach(targetID string) Session {
	s.t.Helper()
	s = s.Child(s.Do("Target.attachToTarget", cdp.Params{"targetId": targetID, "flatten": true}).Text("sessionId"))
	s.TargetID = targetID
	return s
}

// NewPage opens a tab in the default context and, unless url is empty, goes there.
func (s Session) NewPage(url string) Session {
	s.t.Helper()
	page := s.Attach(s.Do("Target.createTarget", cdp.Params{"url": "about:blank"}).Text("targetId"))
	page.Do("Page.enable", nil)
	page.Do("Page.setLifecycleEventsEnabled", cdp.Params{"enabled": true})
	if url != "" {
		page.Goto(url)
	}
	return page
}

// Goto navigates a page from NewPage, and waits for it to load.
func (s Session) Goto(url string) {
	s.t.Helper()
	result := s.Do("Page.navigate", cdp.Params{"url": url})
	if failure := result.Text("errorText"); failure != "" {
		s.t.Fatalf("%s: %s", url, failure)
	}
	s.Await("Page.lifecycleEvent", result.Text("loaderId"), `"name":"load"`)
}

// Eval runs an expression as a person's gesture would, awaits it, and prints its value or what it threw.
func (s Session) Eval(expression string) string {
	s.t.Helper()
	result := s.Do("Runtime.evaluate", cdp.Params{"expression": expression, "awaitPromise": true, "returnByValue": true, "userGesture": true})
	return result.Text("exceptionDetails", "exception", "description") + result.Text("result", "value")
}
