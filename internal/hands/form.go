package hands

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"usher/internal/page"
)

// Type replaces what a field holds. slowly presses a key for each character, and
// submit presses Enter once the field is seen to have kept the text.
func (d *Driver) Type(ctx context.Context, target, text string, slowly, submit bool) (string, error) {
	return d.act(ctx, func(t *tab) (string, error) {
		what, err := t.fill(ctx, target, text, slowly)
		if err != nil || !submit {
			return "Typed in " + what + ".", err
		}
		d.did = "Typed in " + what + " and pressed Enter."
		return d.did, unlessGone(t.Press(ctx, "Enter"))
	})
}

func (t *tab) fill(ctx context.Context, target, text string, slowly bool) (what string, err error) {
	var field struct {
		What  string `json:"what"`
		Typed bool   `json:"typed"`
	}
	var doc *page.Document
	err = t.retry(ctx, func() error {
		doc, err = t.find(ctx, target, "usherFields.focus", &field, text)
		return err
	})
	switch {
	case err != nil:
		return "", err
	case field.Typed:
	case slowly && text != "":
		err = t.Type(ctx, text)
	default:
		err = t.Insert(ctx, text)
	}
	if err == nil {
		err = call(ctx, doc, "usherFields.kept", nil, text)
	}
	return field.What, unlessGone(err)
}

// Press presses a key or a chord in whatever has the focus.
func (d *Driver) Press(ctx context.Context, key string) (string, error) {
	return d.act(ctx, func(t *tab) (string, error) {
		d.did = "Pressed " + key + "."
		err := t.Press(ctx, key)
		switch {
		case errors.Is(err, page.ErrUnknownKey):
			return "", fail(BadArgument, "%v", err)
		case errors.Is(err, page.ErrPaste):
			return "", fail(Blocked, "%v", err)
		}
		return d.did, unlessGone(err)
	})
}

// Select chooses options by their labels or values.
func (d *Driver) Select(ctx context.Context, target string, values []string) (string, error) {
	return d.act(ctx, func(t *tab) (string, error) {
		what, err := t.choose(ctx, target, values)
		return fmt.Sprintf("Chose %q in %s.", strings.Join(values, ", "), what), err
	})
}

func (t *tab) choose(ctx context.Context, target string, values []string) (string, error) {
	var list struct {
		What   string `json:"what"`
		Custom bool   `json:"custom"`
	}
	var doc *page.Document
	err := t.retry(ctx, func() (err error) {
		// A page that leaves on the change has taken it.
		if doc, err = t.find(ctx, target, "usherFields.select", &list, values); doc != nil && errors.Is(err, page.ErrGone) {
			list.What, err = target, nil
		}
		return err
	})
	// A list that the page draws itself is opened and picked from as a person would.
	for i := 0; err == nil && list.Custom && i < len(values); i++ {
		var ref string
		shown := func() (err error) {
			ref, err = t.option(ctx, doc, values[i])
			return err
		}
		if shown() != nil {
			if _, err = t.click(ctx, target, page.Gesture{}, nil); err != nil {
				break
			}
		}
		if err = t.retry(ctx, shown); err == nil {
			_, err = t.click(ctx, ref, page.Gesture{}, nil)
		}
	}
	return list.What, err
}

// option returns the ref of a shown option, in a document that may have had no snapshot yet.
func (t *tab) option(ctx context.Context, doc *page.Document, label string) (string, error) {
	t.trackFrames()
	refs := t.frames[doc.Frame]
	if refs == nil {
		return "", page.ErrGone
	}
	var option struct {
		Ref string `json:"ref"`
	}
	const find = "(label, prefix, first) => { usherRefs.number(prefix, first); return usherFields.option(label) }"
	err := call(ctx, doc, find, &option, label, refs.prefix, refs.next)
	return option.Ref, err
}

func (t *tab) check(ctx context.Context, target string, want bool) error {
	var box struct {
		What    string `json:"what"`
		Checked bool   `json:"checked"`
	}
	read := func() error {
		_, err := t.find(ctx, target, "usherFields.checked", &box)
		return err
	}
	if err := t.retry(ctx, read); err != nil || box.Checked == want {
		return err
	}
	if _, err := t.click(ctx, target, page.Gesture{}, nil); err != nil {
		return err
	}
	// A box that the click took off the page has no state left to compare.
	if read() == nil && box.Checked != want {
		return fail(ValueMismatch, "%s did not become checked=%t", box.What, want)
	}
	return nil
}

// Field is one value of a form. The element decides how it is set.
type Field struct{ Target, Value string }

// Fill sets fields in order, and stops at the first that fails.
func (d *Driver) Fill(ctx context.Context, fields []Field) (string, error) {
	return d.act(ctx, func(t *tab) (string, error) {
		for i, f := range fields {
			err := t.set(ctx, f)
			if failure, ok := errors.AsType[*Failure](err); ok {
				failure.Text += fmt.Sprintf(" (field %d of %d; those before it are filled)", i+1, len(fields))
			}
			if err != nil {
				return "", err
			}
		}
		return fmt.Sprintf("Filled %d of %[1]d fields.", len(fields)), nil
	})
}

func (t *tab) set(ctx context.Context, f Field) error {
	var field struct {
		Kind string `json:"kind"`
	}
	err := t.retry(ctx, func() error {
		_, err := t.find(ctx, f.Target, "usherFields.kind", &field)
		return err
	})
	switch {
	case err != nil:
	case field.Kind == "check":
		want, notBool := strconv.ParseBool(f.Value)
		if notBool != nil {
			return fail(BadArgument, "%s takes true or false", f.Target)
		}
		err = t.check(ctx, f.Target, want)
	case field.Kind == "list":
		_, err = t.choose(ctx, f.Target, []string{f.Value})
	default:
		_, err = t.fill(ctx, f.Target, f.Value, false)
	}
	return err
}
