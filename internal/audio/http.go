package audio

import (
	"context"
	"encoding/json/v2"
	"errors"
	"fmt"
	"io"
	"mime"
	"net/http"
	"strings"
	"time"
)

const (
	// Routes begins the path of every route.
	Routes = "/api/browser/audio/"

	pingEvery      = 15 * time.Second
	keepAliveEvery = 20 * time.Second
	mostStalled    = 10 * time.Second
)

// Mount adds the routes of every call. The capability in the path is their only credential.
func (cs *Calls) Mount(mux *http.ServeMux) {
	handle := func(method, name string, serve func(*Call, response, *http.Request)) {
		mux.HandleFunc(method+" "+Routes+"{capability}/"+name, func(w http.ResponseWriter, r *http.Request) {
			out := response{w, http.NewResponseController(w)}
			// Otherwise no answer, not even a refusal, would leave before an open body had ended.
			_ = out.control.EnableFullDuplex()
			if r.ContentLength != 0 {
				w.Header().Set("Connection", "close")
			}
			if c := cs.find(r.PathValue("capability")); c != nil {
				serve(c, out, r)
				return
			}
			out.refuse(http.StatusNotFound, "audio_not_found", "the call has ended, or never was; browser_audio_start begins one")
		})
	}
	handle("GET", "stream", cs.serveDownlink)
	handle("POST", "stream", (*Call).serveUplink)
	handle("POST", "clear", (*Call).serveClear)
}

type response struct {
	http.ResponseWriter
	control *http.ResponseController
}

func (w response) begin(code int, contentType string) {
	w.Header().Set("Content-Type", contentType)
	w.Header().Set("X-Accel-Buffering", "no") // nginx would hold a stream back
	w.WriteHeader(code)
}

// send writes at once, and gives up on a client that has stalled.
func (w response) send(format string, args ...any) error {
	_ = w.control.SetWriteDeadline(time.Now().Add(mostStalled))
	defer func() { _ = w.control.SetWriteDeadline(time.Time{}) }()
	if _, err := fmt.Fprintf(w, format, args...); err != nil {
		return err
	}
	return w.control.Flush()
}

func (w response) event(e event) error {
	data, err := json.Marshal(e.data)
	if err != nil {
		return err
	}
	return w.send("event: %s\ndata: %s\n\n", e.name, data)
}

func (w response) refuse(code int, name, detail string) {
	w.begin(code, "application/json")
	_, _ = fmt.Fprintf(w, "{\"error\":%q,\"detail\":%q}\n", name, detail) // a client that has left needs no answer
}

func (cs *Calls) serveDownlink(c *Call, w response, r *http.Request) {
	if r.Method == http.MethodHead { // it would hold the reader's place and never be written to
		w.begin(http.StatusOK, "text/event-stream")
		return
	}
	events := c.listen()
	if events == nil {
		w.refuse(http.StatusConflict, "stream_busy", "the call has a reader; close that one first")
		return
	}
	defer c.leave(func() { c.reader = nil })
	ping := time.NewTicker(pingEvery)
	defer ping.Stop()
	w.begin(http.StatusOK, "text/event-stream")
	for err := w.send(": open\n\n"); err == nil; {
		select {
		case e := <-events:
			err = w.event(e)
		case <-ping.C:
			err = w.send(": ping\n\n")
		case <-r.Context().Done():
			if cs.life.Err() == nil { // else usher is stopping, and the reader is about to be told
				return
			}
		case <-c.life.Done():
			_ = w.event(event{"ended", map[string]Reason{"reason": c.reason()}})
			return
		}
	}
}

// serveUplink answers before it reads, and keeps writing white space, because
// proxies give up on a response that is late or quiet.
func (c *Call) serveUplink(w response, r *http.Request) {
	if kind, _, _ := mime.ParseMediaType(r.Header.Get("Content-Type")); kind != "audio/pcm" {
		w.refuse(http.StatusUnsupportedMediaType, "unsupported_media_type", "send Content-Type: audio/pcm, with raw signed 16-bit little-endian mono samples")
		return
	}
	if !c.talk() {
		w.refuse(http.StatusConflict, "uplink_busy", "the call has an uplink; end that one first")
		return
	}
	if strings.EqualFold(r.Header.Get("Expect"), "100-continue") {
		w.WriteHeader(http.StatusContinue) // or the client would take the 200 to mean that no body is wanted
	}
	w.begin(http.StatusOK, "application/json")
	err := w.send("")

	ctx, cancel := context.WithCancel(r.Context())
	defer cancel()
	done := make(chan error, 1)
	go func() { done <- c.play(ctx, r.Body) }()
	abort := func() {
		cancel()
		_ = w.control.SetReadDeadline(time.Now())
	}
	keepAlive := time.NewTicker(keepAliveEvery)
	defer keepAlive.Stop()
	for ended, left := c.life.Done(), ctx.Done(); ; {
		if err != nil {
			abort()
		}
		select {
		case <-keepAlive.C:
			err = w.send("\n")
		case <-ended:
			ended, err = nil, c.reason()
		case <-left:
			left, err = nil, ctx.Err()
		case err = <-done:
			if err != nil {
				c.clear()
			}
			c.leave(func() { c.uplink = false })
			_ = w.send("{\"played_ms\":%d}\n", c.progress().Played)
			return
		}
	}
}

// play queues a body, and returns once all of it has been played.
func (c *Call) play(ctx context.Context, body io.Reader) error {
	buffer := make([]byte, c.size(playbackEvery))
	for held := 0; ; {
		n, err := body.Read(buffer[held:])
		held += n
		whole := held - held%sampleSize
		if err := c.enqueue(ctx, buffer[:whole], c.size(mostQueued)-whole); err != nil {
			return err
		}
		held = copy(buffer, buffer[whole:held]) // a chunk may split a sample
		if errors.Is(err, io.EOF) {
			return c.enqueue(ctx, nil, 0)
		}
		if err != nil {
			return err
		}
	}
}

func (c *Call) serveClear(w response, _ *http.Request) {
	played, cleared := c.clear()
	w.begin(http.StatusOK, "application/json")
	_, _ = fmt.Fprintf(w, "{\"played_ms\":%d,\"cleared_ms\":%d}\n", played, cleared)
}
