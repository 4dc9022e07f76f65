package audio

import (
	"bufio"
	"bytes"
	"context"
	"encoding/binary"
	"encoding/json"
	"io"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"pgregory.net/rapid"
)

// pipes is a listener in memory, so that a real HTTP server runs on synctest's clock.
type pipes chan net.Conn

func (p pipes) Accept() (net.Conn, error) {
	if conn, ok := <-p; ok {
		return conn, nil
	}
	return nil, net.ErrClosed
}
func (p pipes) Close() error   { close(p); return nil }
func (p pipes) Addr() net.Addr { return &net.TCPAddr{} }

// rig is a call with no tab behind it.
type rig struct {
	*Call
	t      *testing.T
	client *http.Client

	lock   sync.Mutex
	spoken []byte
}

func withCall(t *testing.T, test func(*testing.T, *rig)) {
	synctest.Test(t, func(t *testing.T) {
		calls, mux, listener := New(t.Context(), slog.New(slog.DiscardHandler)), http.NewServeMux(), make(pipes)
		calls.Mount(mux)
		server := &http.Server{Handler: mux, ReadHeaderTimeout: time.Minute}
		go func() { _ = server.Serve(listener) }()
		defer time.Sleep(time.Second) // a connection with an unread body lingers
		defer server.Close()
		r := &rig{t: t, client: &http.Client{Transport: &http.Transport{
			DisableKeepAlives: true, ExpectContinueTimeout: time.Hour,
			DialContext: func(context.Context, string, string) (net.Conn, error) {
				near, far := net.Pipe()
				listener <- far
				return near, nil
			},
		}}}
		r.Call, _ = calls.add("person", "agent", "tab", 16000)
		go r.run(func(pcm []byte) {
			r.lock.Lock()
			defer r.lock.Unlock()
			r.spoken = append(r.spoken, pcm...)
		})
		test(t, r)
	})
}

// reply is a response whose body is closed when the test ends.
type reply struct {
	StatusCode int
	Header     http.Header
	Body       io.ReadCloser
}

func (r *rig) do(method, path string, body io.Reader, headers ...string) reply {
	r.t.Helper()
	request, _ := http.NewRequestWithContext(r.t.Context(), method, "http://usher"+path, body)
	request.Header.Set("Content-Type", "audio/pcm; rate=16000")
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	response, err := r.client.Do(request)
	if err != nil {
		r.t.Fatal(err)
	}
	r.t.Cleanup(func() { _ = response.Body.Close() })
	return reply{response.StatusCode, response.Header, response.Body}
}

// uplink opens one whose body stays open.
func (r *rig) uplink(headers ...string) (reply, *io.PipeWriter) {
	body, mouth := io.Pipe()
	r.t.Cleanup(func() { _ = mouth.Close() })
	return r.do("POST", r.Path+"/stream", body, headers...), mouth
}

func text(response reply) string {
	body, _ := io.ReadAll(response.Body)
	return string(body)
}

func TestUplinkAnswersAtOnceAndKeepsAlive(t *testing.T) {
	withCall(t, func(t *testing.T, r *rig) {
		began := time.Now()
		response, mouth := r.uplink("Expect", "100-continue")
		if response.StatusCode != http.StatusOK || response.Header.Get("Content-Type") != "application/json" || time.Since(began) != 0 {
			t.Fatalf("%d %v after %s", response.StatusCode, response.Header, time.Since(began))
		}
		for n, one := 1, make([]byte, 1); n <= 3; n++ {
			if _, err := response.Body.Read(one); err != nil || one[0] != '\n' || time.Since(began) != time.Duration(n)*20*time.Second {
				t.Fatalf("%q, %v after %s", one, err, time.Since(began))
			}
		}
		said := bytes.Repeat([]byte("0123456789"), 9600)
		for rest := said; len(rest) > 0; rest = rest[min(777, len(rest)):] {
			_, _ = mouth.Write(rest[:min(777, len(rest))])
		}
		_ = mouth.Close()
		if got := text(response); got != `{"played_ms":3000}`+"\n" || time.Since(began) < 62900*time.Millisecond {
			t.Errorf("%q after %s", got, time.Since(began))
		}
		if synctest.Wait(); !bytes.Equal(r.spoken, said) {
			t.Error("chunks that split a sample changed the sound")
		}
	})
}

func TestUplinkPushesBackAndCanBeCleared(t *testing.T) {
	withCall(t, func(t *testing.T, r *rig) {
		began := time.Now()
		response, mouth := r.uplink()
		_, _ = mouth.Write(make([]byte, r.size(130*time.Second)))
		if waited := time.Since(began); waited < 8*time.Second || waited > 11*time.Second {
			t.Errorf("130 s of sound were taken in %s", waited)
		}
		time.Sleep(2*time.Second + tick/2)
		var cleared struct {
			Played  int `json:"played_ms"`
			Cleared int `json:"cleared_ms"`
		}
		if _ = json.Unmarshal([]byte(text(r.do("POST", r.Path+"/clear", nil))), &cleared); cleared.Played+cleared.Cleared != 130000 || cleared.Cleared < 115000 {
			t.Errorf("clearing gives %+v", cleared)
		}
		time.Sleep(time.Second)
		r.end(Stopped)
		want := cleared.Played
		if got := text(response); json.Unmarshal([]byte(got), &cleared) != nil || cleared.Played != want {
			t.Errorf("an uplink that is open when the call ends gives %q, want %d ms", got, want)
		}
	})
}

func TestAbortDropsTheQueue(t *testing.T) {
	for _, bodyEnded := range []bool{false, true} {
		withCall(t, func(t *testing.T, r *rig) {
			response, mouth := r.uplink()
			if _, _ = mouth.Write(make([]byte, r.size(time.Minute))); bodyEnded {
				_ = mouth.Close()
			}
			time.Sleep(time.Second + tick/2)
			_ = response.Body.Close()
			time.Sleep(time.Second)
			if got := text(r.do("POST", r.Path+"/stream", nil)); got != `{"played_ms":1000}`+"\n" {
				t.Errorf("the next uplink gives %q", got)
			}
		})
	}
}

func TestRefusals(t *testing.T) {
	withCall(t, func(t *testing.T, r *rig) {
		refused := func(response reply, code int, name string) {
			t.Helper()
			var body struct{ Error string }
			if _ = json.NewDecoder(response.Body).Decode(&body); response.StatusCode != code || body.Error != name {
				t.Errorf("%d %q, want %d %s", response.StatusCode, body.Error, code, name)
			}
		}
		response, _ := r.uplink("Content-Type", "audio/wav")
		refused(response, 415, "unsupported_media_type")
		r.uplink()
		response, _ = r.uplink()
		refused(response, 409, "uplink_busy")
		r.do("GET", r.Path+"/stream", nil)
		refused(r.do("GET", r.Path+"/stream", nil), 409, "stream_busy")
		refused(r.do("GET", r.Path+"A/stream", nil), 404, "audio_not_found")
		time.Sleep(mostStalled + time.Second)
		if response = r.do("GET", r.Path+"/stream", nil); response.StatusCode != http.StatusOK {
			t.Errorf("a stalled reader keeps its place: %d", response.StatusCode)
		}
		r.end(Stopped)
		response, _ = r.uplink()
		refused(response, 404, "audio_not_found")
	})
}

func TestAddressNamesItsPerson(t *testing.T) {
	withCall(t, func(t *testing.T, r *rig) {
		if person, ok := PersonOf(r.Path + "/stream"); person != "person" || !ok {
			t.Errorf("the address names %q, %v", person, ok)
		}
		if _, ok := PersonOf("/api/agents"); ok {
			t.Error("another route counts as a call's")
		}
	})
}

func TestDownlinkEvents(t *testing.T) {
	withCall(t, func(t *testing.T, r *rig) {
		response := r.do("GET", r.Path+"/stream", nil)
		time.Sleep(5 * time.Second) // a slow reader
		r.do("POST", r.Path+"/stream", bytes.NewReader(make([]byte, r.size(time.Second))))
		time.AfterFunc(11*time.Second, func() { r.end(PageLeft) })
		all, gaps, next := text(response), 0, int64(0)
		for lines := bufio.NewScanner(strings.NewReader(all)); lines.Scan() && lines.Err() == nil; {
			var f frame
			if json.Unmarshal(bytes.TrimPrefix(lines.Bytes(), []byte("data: ")), &f) != nil || f.PCM == nil {
				continue
			}
			if f.Seq != next {
				gaps++
			}
			if next = f.Seq + 1; len(f.PCM) != 1280 {
				t.Fatalf("a frame has %d bytes", len(f.PCM))
			}
		}
		if gaps != 1 || next < 399 || next > 400 {
			t.Errorf("%d gaps in %d frames, want 1 in 16 s", gaps, next)
		}
		if n := strings.Count(all, "event: playback\n"); n < 5 || n > 7 || !strings.Contains(all, `{"played_ms":1000,"buffered_ms":0}`) {
			t.Errorf("%d playback events, or none for the drain", n)
		}
		if !strings.HasPrefix(all, ": open\n\n") || strings.Count(all, ": ping\n\n") != 1 || !strings.HasSuffix(all, "event: ended\ndata: {\"reason\":\"page_left\"}\n\n") {
			t.Errorf("the stream is %.20q ... %q", all, all[len(all)-60:])
		}
	})
}

func TestCallsExpire(t *testing.T) {
	for _, c := range []struct {
		attached, lasts time.Duration
		reason          Reason
	}{{0, 600 * time.Second, Idle}, {time.Second, 61 * time.Second, Idle}, {4 * time.Hour, 3 * time.Hour, MaxDuration}} {
		synctest.Test(t, func(t *testing.T) {
			call := newCall(t.Context(), "", "", 16000)
			if c.attached > 0 {
				call.talk()
				defer time.AfterFunc(c.attached, func() { call.leave(func() { call.uplink = false }) }).Stop()
			}
			for call.life.Err() == nil {
				time.Sleep(time.Second)
				call.expire()
			}
			if call.reason() != c.reason || time.Since(call.began) != c.lasts {
				t.Errorf("%s after %s, want %+v", call.reason(), time.Since(call.began), c)
			}
		})
	}
}

func TestMixerAddsAndClips(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		m, sum := newMixer(sampleSize), 0
		for from, sample := range rapid.SliceOf(rapid.Int16()).Draw(t, "samples") {
			m.add(from, binary.LittleEndian.AppendUint16(nil, uint16(sample)))
			m.add(from, []byte("not a frame"))
			sum += int(sample)
		}
		for turn, want := range []int{0, max(-32768, min(32767, sum)), 0} {
			if got := int(int16(binary.LittleEndian.Uint16(m.next()))); got != want {
				t.Fatalf("turn %d gives %d, want %d", turn, got, want)
			}
		}
		if len(m.sources) != 0 {
			t.Fatal("silent documents are kept")
		}
	})
}
