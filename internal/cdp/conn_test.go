package cdp

import (
	"bufio"
	"encoding/json/v2"
	"errors"
	"fmt"
	"net"
	"testing"

	"go.uber.org/goleak"
	"pgregory.net/rapid"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func TestPageTextCannotForgeAnEnvelope(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := rapid.OneOf(rapid.String(), rapid.Just(`"},"sessionId":"OTHER`), rapid.Just(`","params":`)).Draw(t, "text")
		body, _ := json.Marshal(map[string]string{"sessionId": text}, lenient)
		session, suffix := rapid.SampledFrom([]string{"", "AB12"}).Draw(t, "session"), ""
		if session != "" {
			suffix = `,"sessionId":"` + session + `"`
		}
		for _, head := range []string{`"id":7,"result"`, `"id":7,"error"`, `"method":"A.b","params"`} {
			m, ok := split(fmt.Appendf(nil, `{%s:%s%s}`, head, body, suffix))
			if !ok || m.Session != session || string(m.Body) != string(body) || (m.ID == 7) == (m.Method == "A.b") {
				t.Fatalf("%s: %+v", head, m)
			}
		}
	})
}

func TestCommandsFailWhenTheirSessionOrPipeEnds(t *testing.T) {
	ours, theirs := net.Pipe()
	c := NewConn(ours)
	go func() {
		in := bufio.NewReader(theirs)
		for _, answer := range []string{
			`{"method":"Target.attachedToTarget","params":{"sessionId":"S"}}` + "\x00" + `{"id":1,"result":{"sessionId":"S"}}`,
			`{"method":"Target.detachedFromTarget","params":{"sessionId":"S"}}`,
		} {
			_, _ = in.ReadBytes(0)
			_, _ = theirs.Write([]byte(answer + "\x00"))
		}
		_, _ = in.ReadBytes(0)
		_ = theirs.Close()
	}()
	tab, err := c.Root().Attach(t.Context(), "T")
	if err != nil {
		t.Fatal(err)
	}
	for _, s := range []*Session{tab, tab, c.Root(), c.Root()} {
		if failure, ok := errors.AsType[*Error](s.Call(t.Context(), "A.b", nil, nil)); !ok || failure.Code != CodeGone {
			t.Fatalf("session %q: %v", s.ID(), failure)
		}
	}
	<-c.Done()
}
