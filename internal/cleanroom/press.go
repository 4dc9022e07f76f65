package cleanroom

import (
	"cmp"
	"context"
	"errors"
	"time"

	"usher/internal/page"
	"usher/internal/view"
)

// enableLimit is how long a button may take to be enabled once its form is complete.
const enableLimit = 2 * time.Second

var errDisabled = errors.New("the control is disabled")

// press works a control with trusted input.
func (r *run) press(ctx context.Context, frame *view.Frame, ref int) error {
	var how string
	if err := frame.Document.Call(ctx, "ref => usherDeliver.aim(ref)", &how, ref); err != nil {
		return err
	}
	switch how {
	case "gone":
		return errReplaced
	case "disabled":
		return errDisabled
	case "mouse":
		return r.click(ctx, frame, ref)
	}
	return delivered(frame.Document.Frame.Page().Press(ctx, how))
}

func (r *run) click(ctx context.Context, frame *view.Frame, ref int) error {
	element, err := frame.Document.Handle(ctx, "ref => usherLook.element(ref)", ref)
	if err != nil {
		return err
	}
	at, err := frame.Document.Centre(ctx, element)
	if err != nil {
		return errors.Join(errReplaced, err)
	}
	return delivered(frame.Document.Frame.Page().Click(ctx, at))
}

// delivered forgives input whose page left before it could acknowledge it.
func delivered(err error) error {
	if errors.Is(err, page.ErrGone) {
		return nil
	}
	return err
}

// submit sends a form once: by its button, or else by Enter in the last field that was filled.
func (r *run) submit(ctx context.Context, frame *view.Frame, button *view.Control, filled []view.Field) error {
	if button != nil {
		err := r.press(ctx, frame, button.Ref)
		if errors.Is(err, errDisabled) {
			err = r.pressOnceEnabled(ctx, frame, button.Ref, filled)
		}
		if !errors.Is(err, errDisabled) && !errors.Is(err, errReplaced) {
			return err
		}
	}
	if length, err := caretToEnd(ctx, frame, filled[len(filled)-1]); err != nil || length < 0 {
		return errors.Join(errReplaced, err)
	}
	return delivered(frame.Document.Frame.Page().Press(ctx, "Enter"))
}

// mostKeys is how many key presses a page that counts them is given, in each field.
const mostKeys = 8

// tap presses a key at the end of each field and takes it back, for a page that
// waits for key presses, which insertion does not make.
func tap(ctx context.Context, frame *view.Frame, fields []view.Field) error {
	tab := frame.Document.Frame.Page()
	for _, field := range fields {
		before, err := caretToEnd(ctx, frame, field)
		if err != nil || before < 0 {
			continue
		}
		if err := tab.Press(ctx, "0"); err != nil {
			return err
		}
		if after, err := caretToEnd(ctx, frame, field); err == nil && after > before {
			if err := tab.Press(ctx, "Backspace"); err != nil {
				return err
			}
		}
	}
	return nil
}

// submitAgain tries keys and the mouse on a form that took no notice of being
// sent. No request has left the page, so the site still gets it only once.
func (r *run) submitAgain(ctx context.Context, tab *view.Tab, frame *view.Frame, sent *submission) error {
	if sent.again || !r.quiet(tab, time.Second) {
		return r.stalled(ctx, tab)
	}
	sent.again = true
	form := frame.Form(view.Login)
	if err := cmp.Or(r.acted("nothing happened; submit another way"), tap(ctx, frame, form.Fields)); err != nil || r.traffic.last().sent.After(sent.at) {
		return err
	}
	if form.Submit != nil {
		if err := r.click(ctx, frame, form.Submit.Ref); !errors.Is(err, errReplaced) {
			return err
		}
	}
	return delivered(tab.Page.Press(ctx, "Enter"))
}

func (r *run) pressOnceEnabled(ctx context.Context, frame *view.Frame, button int, filled []view.Field) error {
	for range mostKeys {
		if err := tap(ctx, frame, filled); err != nil {
			return err
		}
		if err := r.press(ctx, frame, button); !errors.Is(err, errDisabled) {
			return err
		}
	}
	waiting, cancel := context.WithTimeout(ctx, enableLimit)
	defer cancel()
	err := errDisabled
	_ = frame.Document.Frame.Page().Wait(waiting, func() bool { // running out of time leaves err as it is
		err = r.press(ctx, frame, button)
		return !errors.Is(err, errDisabled)
	})
	return err
}

func caretToEnd(ctx context.Context, frame *view.Frame, field view.Field) (length int, err error) {
	err = frame.Document.Call(ctx, "ref => usherDeliver.caretToEnd(ref)", &length, field.Ref)
	return length, err
}

// follow presses a control that leads on, unless one like it has been pressed on
// this page before. It reports whether it did.
func (r *run) follow(ctx context.Context, frame *view.Frame, control *view.Control, purpose string) (bool, error) {
	if control == nil {
		return false, nil
	}
	key := purpose + " " + r.shown(frame.State.URL) + " " + control.Label
	if r.signing.tried[key] {
		return false, nil
	}
	r.signing.tried[key] = true
	if err := r.traffic.strayed(func(s stray) bool { return s.top }); err != nil && r.signing.secret == nil && !r.job.Explain {
		return false, err
	}
	if err := r.acted("press %.60q to %s", control.Label, purpose); err != nil {
		return false, err
	}
	err := r.press(ctx, frame, control.Ref)
	if errors.Is(err, errReplaced) || errors.Is(err, errDisabled) {
		return true, nil
	}
	return true, err
}
