package secret_test

import (
	"bytes"
	"encoding/gob"
	"encoding/json"
	strict "encoding/json/v2"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"strings"
	"testing"

	"github.com/goccy/go-yaml"

	"usher/internal/secret"
)

func text(v secret.Value) (s string) {
	v.Use(func(b []byte) { s = string(b) })
	return s
}

func TestNothingPrintsIt(t *testing.T) {
	v := secret.New([]byte("hunter2"))
	holders := []any{v, &v, []secret.Value{v}, map[string]any{"k": v}, struct{ V secret.Value }{v}, struct{ v secret.Value }{v}, &struct{ v *secret.Value }{&v}}
	var out bytes.Buffer
	for _, holder := range holders {
		for _, verb := range []string{"%v", "%+v", "%#v", "%s", "%q", "%x", "%d", "%p"} {
			fmt.Fprintf(&out, verb+"\n", holder)
		}
		slog.New(slog.NewTextHandler(&out, nil)).Info("", "k", holder)
		slog.New(slog.NewJSONHandler(&out, nil)).Info("", "k", holder)
	}
	for _, form := range []string{"hunter2", "68756e", "104 117 110", "0x68, 0x75"} {
		if strings.Contains(out.String(), form) {
			t.Errorf("printed as %q:\n%s", form, &out)
		}
	}
	if got := fmt.Sprintf("%#v %x", v, v); got != "[secret] [secret]" {
		t.Errorf("printed %q", got)
	}
}

func TestEveryMarshallerFails(t *testing.T) {
	type holder struct{ V secret.Value }
	h := holder{secret.New([]byte("hunter2"))}
	for name, err := range map[string]error{
		"json":   json.NewEncoder(io.Discard).Encode(h),
		"strict": strict.MarshalWrite(io.Discard, h),
		"xml":    xml.NewEncoder(io.Discard).Encode(h),
		"gob":    gob.NewEncoder(io.Discard).Encode(h),
		"yaml":   yaml.NewEncoder(io.Discard).Encode(h),
	} {
		if !errors.Is(err, secret.ErrMarshal) {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestBytesAreWiped(t *testing.T) {
	given := []byte("hunter2")
	v := secret.New(given)
	var lent []byte
	func() {
		defer func() { _ = recover() }()
		v.Use(func(b []byte) { lent = b; panic("in the middle") })
	}()
	if zeros := make([]byte, 7); !bytes.Equal(given, zeros) || !bytes.Equal(lent, zeros) {
		t.Errorf("left %q and %q", given, lent)
	}
	if text(v) != "hunter2" || !v.Equal(secret.New([]byte("hunter2"))) || v.Equal(secret.Value{}) {
		t.Error("the value did not survive its use")
	}
}

func TestReadCutsOneLineEnd(t *testing.T) {
	for in, want := range map[string]string{
		"a": "a", "a\n": "a", "a\r\n": "a", "a\n\n": "a\n", " a \n": " a ", "a\r": "a\r", "\uFEFFa\r\n": "a", "\n": "",
	} {
		if v, err := secret.Read(strings.NewReader(in)); err != nil || text(v) != want {
			t.Errorf("Read(%q) = %q, %v", in, text(v), err)
		}
	}
	if _, err := secret.Read(strings.NewReader(strings.Repeat("a", secret.MaxSize+1))); !errors.Is(err, secret.ErrTooLong) {
		t.Errorf("too long: %v", err)
	}
}
