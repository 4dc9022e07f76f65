package gate

import (
	"cmp"
	"context"
	"encoding/json/jsontext"
	"errors"
	"slices"

	"usher/internal/cdp"
	"usher/internal/outcome"
	"usher/internal/scope"
)

func listContexts(cmd *command) error {
	c := cmd.conn
	var ids []string
	for _, in := range c.Scope.Contexts() {
		if in != c.home && c.follows(in) {
			ids = append(ids, in.ID)
		}
	}
	cmd.answer(cdp.Params{"browserContextIds": ids, "defaultBrowserContextId": c.home.ID})
	return nil
}

func createContext(cmd *command) error {
	c := cmd.conn
	var disposeOnDetach bool
	if err := cmd.param("disposeOnDetach", &disposeOnDetach); err != nil {
		return err
	}
	cmd.answerLater(func(ctx context.Context) (any, error) {
		in, err := c.newContext(ctx, disposeOnDetach)
		if o, ok := errors.AsType[outcome.Outcome](err); ok {
			return nil, errors.New("the sign-in did not succeed: " + string(encode(o)))
		}
		if err != nil {
			return nil, err
		}
		c.mu.Lock()
		defer c.mu.Unlock()
		c.made = append(slices.DeleteFunc(c.made, func(old *scope.Context) bool { return old.Life().Err() != nil }), in)
		return cdp.Params{"browserContextId": in.ID}, nil
	})
	return nil
}

func disposeContext(cmd *command) error {
	in, err := cmd.context()
	switch {
	case err != nil:
		return err
	case cmd.params.text("browserContextId") == "":
		return invalid("browserContextId is required")
	case in == cmd.conn.home:
		return errors.New("the default context cannot be closed: close its tabs")
	}
	cmd.answerLater(func(context.Context) (any, error) {
		in.Close()
		return nil, nil
	})
	return nil
}

func createTab(cmd *command) error {
	in, err := cmd.context()
	if err != nil {
		return err
	}
	var options scope.TabOptions
	var forTab bool
	if err := cmp.Or(cmd.decode(&options), cmd.param("url", &options.URL), cmd.param("forTab", &forTab)); err != nil {
		return err
	}
	options.URL = cmp.Or(options.URL, "about:blank")
	cmd.answerLater(func(ctx context.Context) (any, error) {
		tab, err := in.OpenTab(ctx, options)
		if err != nil {
			return nil, err
		}
		if forTab && tab.Frame != nil {
			tab = tab.Frame
		}
		return cdp.Params{"targetId": tab.ID}, cmd.conn.settle(ctx)
	})
	return nil
}

// hangUp is Browser.close: it ends the connection, and the contexts that it made.
func hangUp(cmd *command) error {
	c := cmd.conn
	c.mu.Lock()
	made := slices.Clone(c.made)
	c.mu.Unlock()
	for _, in := range made {
		in.Close()
	}
	cmd.answer(nil)
	c.end(errHungUp)
	return nil
}

// callTool is Usher.call, in the context of the session's page.
func callTool(cmd *command) error {
	for _, m := range cmd.params {
		if name := string(m.name); name != "tool" && name != "args" {
			return invalid("Usher.call takes tool and args, not %.40q", name)
		}
	}
	var tool string
	var args jsontext.Value
	if err := cmp.Or(cmd.param("tool", &tool), cmd.param("args", &args)); err != nil {
		return err
	}
	cmd.answerLater(func(ctx context.Context) (any, error) {
		result, err := cmd.conn.Call(ctx, cmd.session.context, tool, args)
		return jsontext.Value(result), err
	})
	return nil
}
