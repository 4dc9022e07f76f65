// Package audio tests voice calls through the real binary, with real tones.
package audio

import (
	"bufio"
	"bytes"
	"context"
	"encoding/binary"
	"encoding/json"
	"io"
	"math"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"testing"
	"time"

	"usher/test/harness"
)

// headerLimit is how long the proxy waits for a response's headers.
const headerLimit = 5 * time.Second

// newProxy is a reverse proxy that gives up on late headers, counting from the
// request's start as a load balancer does.
func newProxy(t *testing.T, upstream func() string) string {
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_ = http.NewResponseController(w).EnableFullDuplex()
		w.Header().Set("Connection", "close")
		ctx, cancel := context.WithCancel(r.Context())
		defer cancel()
		late := time.AfterFunc(headerLimit, cancel)
		(&httputil.ReverseProxy{
			Rewrite:        func(r *httputil.ProxyRequest) { r.SetURL(&url.URL{Scheme: "http", Host: upstream()}) },
			ModifyResponse: func(*http.Response) error { late.Stop(); return nil },
			ErrorHandler:   func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusGatewayTimeout) },
			FlushInterval:  -1,
		}).ServeHTTP(w, r.WithContext(ctx))
	}))
	t.Cleanup(proxy.Close)
	return proxy.URL
}

func tone(hertz float64, rate int, length time.Duration) (pcm []byte) {
	for i := range int(length.Seconds() * float64(rate)) {
		pcm = binary.LittleEndian.AppendUint16(pcm, uint16(int16(8000*math.Sin(2*math.Pi*hertz*float64(i)/float64(rate)))))
	}
	return pcm
}

// amplitude is how strong one frequency is in pcm, where full scale is 1. Over a
// frame of 40 ms, frequencies 25 Hz apart do not show in each other at all.
func amplitude(pcm []byte, hertz float64, rate int) float64 {
	var re, im float64
	for i := 0; i < len(pcm); i += 2 {
		sin, cos := math.Sincos(math.Pi * hertz * float64(i) / float64(rate))
		sample := float64(int16(binary.LittleEndian.Uint16(pcm[i:]))) / 32768
		re, im = re+sample*cos, im+sample*sin
	}
	return 4 * math.Hypot(re, im) / float64(len(pcm))
}

// call is the answer of either tool, and the call's downlink once it is opened.
type call struct {
	Error     string `json:"error"`
	Tab       string `json:"session_id"`
	StreamURL string `json:"stream_url"`
	ClearURL  string `json:"clear_url"`
	Rate      int    `json:"sample_rate"`
	Restarted bool   `json:"restarted"`
	Played    int    `json:"played_ms"`
	Duration  int    `json:"duration_ms"`

	events chan event
}

type event struct {
	PCM    []byte `json:"pcm"`
	Reason string `json:"reason"`
}

func use(t *testing.T, a *harness.Agent, tool string, args harness.Args) *call {
	t.Helper()
	c := &call{}
	if err := json.Unmarshal(a.With(t).Call("browser_audio_"+tool, args).Raw, c); err != nil {
		t.Fatal(err)
	}
	return c
}

// start starts a call, which ends with the test, and listens to it.
func start(t *testing.T, a *harness.Agent, args harness.Args) *call {
	t.Helper()
	c := use(t, a, "start", args)
	if c.StreamURL == "" {
		t.Fatalf("no call: %+v", c)
	}
	t.Cleanup(func() { _, _ = a.Try("browser_audio_stop", nil) })
	response := request(t, "GET", c.StreamURL, nil)
	c.events = make(chan event, 1<<14)
	go func() {
		defer close(c.events)
		for lines := bufio.NewScanner(response.Body); lines.Scan() && lines.Err() == nil; {
			var e event
			if data, ok := bytes.CutPrefix(lines.Bytes(), []byte("data: ")); ok && json.Unmarshal(data, &e) == nil {
				c.events <- e
			}
		}
	}()
	return c
}

// reply is a response whose body is closed when the test ends.
type reply struct {
	StatusCode int
	Body       io.ReadCloser
}

func request(t *testing.T, method, address string, body io.Reader) reply {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), harness.Patience)
	t.Cleanup(cancel)
	r, _ := http.NewRequestWithContext(ctx, method, address, body)
	r.Header.Set("Content-Type", "audio/pcm")
	response, err := http.DefaultClient.Do(r)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = response.Body.Close() })
	return reply{response.StatusCode, response.Body}
}

// until reads on to the third frame in a row that is wanted.
func (c *call) until(t *testing.T, what string, wanted func(pcm []byte) bool) {
	t.Helper()
	run := 0
	for e := range c.events {
		if e.PCM == nil {
			continue
		}
		if run++; !wanted(e.PCM) {
			run = 0
		}
		if run == 3 {
			return
		}
	}
	t.Fatalf("never heard %s", what)
}

// hears waits for a tone at its true pitch and level.
func (c *call) hears(t *testing.T, hertz, level float64) {
	t.Helper()
	c.until(t, "the tone", func(pcm []byte) bool { return math.Abs(amplitude(pcm, hertz, c.Rate)/level-1) < 0.1 })
}

func (c *call) fallsSilent(t *testing.T) {
	t.Helper()
	c.until(t, "silence", func(pcm []byte) bool { return strings.Trim(string(pcm), "\x00") == "" })
}

func (c *call) ends(t *testing.T, want string) {
	t.Helper()
	var last event
	for last = range c.events {
		continue
	}
	if last.Reason != want {
		t.Errorf("the call ended as %q, want %q", last.Reason, want)
	}
	if code := request(t, "POST", c.ClearURL, nil).StatusCode; code != http.StatusNotFound && want != "browser_exit" {
		t.Errorf("the ended call's address gives %d", code)
	}
}
