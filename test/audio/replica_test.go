package audio

import (
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"usher/test/harness"
)

func TestACallThroughAnotherReplica(t *testing.T) {
	t.Parallel()
	page, _, port := newSite(t)
	home, front := harness.OnPostgres(t), harness.Bare(t)
	front.Env = append(front.Env, home.Env[slices.IndexFunc(home.Env, func(e string) bool { return strings.HasPrefix(e, "USHER_DB=") })])
	ann := home.AddAgent("ann")
	flags := []string{"--voice", "--allow-loopback", port, "--public-url", newProxy(t, front.Addr)}
	front.Serve(flags...)
	home.Serve(flags...)

	c := start(t, ann, nil)
	open(t, ann, page)
	run(t, ann, `hum(500)`, "")
	c.hears(t, 500, 0.25)

	body, mouth := io.Pipe()
	defer mouth.Close()
	if uplink := request(t, "POST", c.StreamURL, body); uplink.StatusCode != http.StatusOK {
		t.Fatalf("the uplink gives %d", uplink.StatusCode)
	}
	if _, err := mouth.Write(tone(750, c.Rate, 100*time.Second)); err != nil {
		t.Fatal(err)
	}
	run(t, ann, `return pitch(await microphone())`, "pitch 750")
	if len(front.Browsers()) != 0 {
		t.Error("the call was not forwarded")
	}
}
