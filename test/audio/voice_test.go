package audio

import (
	"encoding/json"
	"io"
	"net/http"
	"net/url"
	"os"
	"path"
	"slices"
	"strings"
	"testing"
	"time"

	"usher/test/harness"
)

func TestVoiceIsOffByDefault(t *testing.T) {
	u := harness.New(t)
	bot := u.AddAgent("bot")
	u.Serve()
	if _, list, _ := bot.Do("GET", "/v1/tools", nil); !strings.Contains(string(list), "browser_click") || strings.Contains(string(list), "audio") {
		t.Errorf("the tools are %s", list)
	}
	if code, _, _ := bot.Do("POST", "/v1/tools/browser_audio_start", nil); code != http.StatusNotFound {
		t.Errorf("starting gives %d", code)
	}
}

func run(t *testing.T, a *harness.Agent, body, want string) {
	t.Helper()
	if got := a.With(t).Want("ok", "browser_evaluate", harness.Args{"function": "async () => {" + body + "}"}).Text; !strings.Contains(got, want) {
		t.Fatalf("%s gives %s, want %s", body, got, want)
	}
}

func open(t *testing.T, a *harness.Agent, address string) {
	t.Helper()
	a.With(t).Want("ok", "browser_navigate", harness.Args{"url": address})
}

func TestVoice(t *testing.T) {
	home, foreign, port := newSite(t)
	relay := newRelay(t)
	u := harness.New(t)
	ann, bob := u.AddAgent("ann"), u.AddAgent("bob")
	u.Serve("--voice", "--allow-loopback", port+","+relay, "--public-url", newProxy(t, u.Addr))

	t.Run("hears", func(t *testing.T) {
		c := start(t, ann, nil)
		open(t, ann, home)
		for _, way := range []struct {
			name, play, stop string
			hertz, level     float64
		}{
			{"Web Audio", `self.it = hum(500)`, `it.disconnect(it.context.destination)`, 500, 0.25},
			{"a loose element, at its volume", `self.it = new Audio("/wav/600"); it.volume = 0.5; await it.play()`, `it.muted = true`, 600, 0.122},
			{"its next file", `it.muted = false; it.src = "/wav/650"; await it.play()`, `it.pause()`, 650, 0.122},
			{"that file again", `it.currentTime = 59.9; it.play(); await new Promise((go) => (it.onended = go));
				it.volume = 1; await it.play()`, `it.pause()`, 650, 0.244},
			{"a stream in a closed shadow root", `const root = document.body.appendChild(document.createElement("p")).attachShadow({mode: "closed"});
				root.innerHTML = "<video autoplay>"; self.it = root.firstChild; it.srcObject = humming(700)`, `it.srcObject = null`, 700, 0.25},
			{"an element through a graph, once", `self.it = new AudioContext(); const element = new Audio("/wav/800");
				it.createMediaElementSource(element).connect(it.destination); await element.play()`, `await it.close()`, 800, 0.244},
			{"another site's frame", `frame("` + foreign + `/?hum=900")`, `document.querySelector("iframe").remove()`, 900, 0.25},
		} {
			t.Log(way.name)
			run(t, ann, way.play, "")
			c.hears(t, way.hertz, way.level)
			run(t, ann, way.stop, "")
			c.fallsSilent(t)
		}
		open(t, ann, foreign+"/?hum=1000")
		c.hears(t, 1000, 0.25)
		open(t, ann, "data:text/html,<script>"+url.PathEscape(pageScript)+"hum(1100)</script>") // not a secure context
		c.hears(t, 1100, 0.25)
		open(t, ann, home+"/static/close2.html")
		c.ends(t, "page_left")
	})

	t.Run("speaks", func(t *testing.T) {
		c := start(t, ann, harness.Args{"sample_rate": 16000})
		open(t, ann, home)
		run(t, ann, `return [(await navigator.permissions.query({name: "microphone"})).state,
			...(await navigator.mediaDevices.enumerateDevices()).filter((d) => d.kind == "audioinput").map((d) => d.label)].join()`, "granted,Default Microphone")
		// The headers pass the proxy before one byte of the body exists.
		body, mouth := io.Pipe()
		defer time.AfterFunc(2*headerLimit, func() { _ = body.Close() }).Stop()
		uplink := request(t, "POST", c.StreamURL, body)
		if uplink.StatusCode != http.StatusOK {
			t.Fatalf("the uplink gives %d", uplink.StatusCode)
		}
		if _, err := mouth.Write(tone(750, c.Rate, 100*time.Second)); err != nil {
			t.Fatal(err)
		}
		run(t, ann, `self.mic = await microphone(); return pitch(mic)`, "pitch 750")
		run(t, ann, `return frame("`+foreign+`/?listen", "microphone")`, "pitch 750")
		run(t, ann, `return frame("`+foreign+`/?listen")`, "Error")
		request(t, "POST", c.ClearURL, nil)
		_ = mouth.Close()
		var said call
		if text, _ := io.ReadAll(uplink.Body); json.Unmarshal(text, &said) != nil || said.Played == 0 {
			t.Errorf("the uplink ends with %q", text)
		}
		if stopped := use(t, ann, "stop", nil); stopped.Played != said.Played || stopped.Duration < said.Played {
			t.Errorf("stopping gives %+v after %d ms were played", stopped, said.Played)
		}
		c.ends(t, "stopped")
		run(t, ann, `return microphone().then(() => "open", (e) => e.name)`, "Error")

		next := start(t, ann, harness.Args{"sample_rate": 48000})
		request(t, "POST", next.StreamURL, strings.NewReader(string(tone(1200, next.Rate, 30*time.Second))))
		run(t, ann, `while (await pitch(mic) == "pitch 750"); return pitch(mic)`, "pitch 1200") // the first call may still sound
	})

	t.Run("holds a WebRTC call", func(t *testing.T) {
		c := start(t, ann, nil)
		open(t, ann, home)
		request(t, "POST", c.StreamURL, strings.NewReader(string(tone(750, c.Rate, 100*time.Second))))
		run(t, ann, `const [near, far] = await meet(`+relay+`, await microphone(), humming(500));
			self.speaker = Object.assign(new Audio(), {autoplay: true, srcObject: near});
			self.sink = Object.assign(new Audio(), {autoplay: true, muted: true, srcObject: far});
			return pitch(far)`, "pitch 750")
		c.hears(t, 500, 0.25)
	})

	t.Run("keeps to one tab", func(t *testing.T) {
		open(t, ann, home+"/?hum=1500")
		ann.With(t).Want("ok", "browser_tabs", harness.Args{"action": "new", "url": home + "/?hum=500"})
		hers, his := start(t, ann, harness.Args{"restart": true}), start(t, bob, nil)
		open(t, bob, home+"/?hum=1000")
		his.hears(t, 1000, 0.25)
		hers.hears(t, 500, 0.25)
		for len(hers.events) > 0 { // what follows is heard while all three play
			<-hers.events
		}
		hers.until(t, "her own tone", func(pcm []byte) bool {
			own := amplitude(pcm, 500, hers.Rate)
			if others := amplitude(pcm, 1000, hers.Rate) + amplitude(pcm, 1500, hers.Rate); own > 0.24 && others > 0.05 {
				t.Errorf("another tab is heard, at %f", others)
			}
			return own > 0.24
		})
		if again := use(t, ann, "start", harness.Args{"restart": true}); again.StreamURL != hers.StreamURL || again.Restarted || !hers.Restarted {
			t.Errorf("starting again gives %+v after %+v", again, hers)
		}
		for _, args := range []harness.Args{{"session_id": "0"}, {"sample_rate": 16000}} {
			if busy := use(t, ann, "start", args); busy.Error != "AUDIO_BUSY" || busy.Tab != hers.Tab {
				t.Errorf("%v gives %+v", args, busy)
			}
		}
		for _, tool := range []string{"start", "stop"} {
			if got := use(t, ann, tool, harness.Args{"session_id": his.Tab}); got.Error != "BROWSER_TAB_NOT_FOUND" {
				t.Errorf("%s on another agent's tab gives %+v", tool, got)
			}
		}
		if _, err := ann.Try("browser_audio_start", harness.Args{"sample_rate": 44100}); err == nil {
			t.Error("44100 Hz is accepted")
		}
		if got := use(t, ann, "stop", harness.Args{"session_id": "0"}); got.Duration != 0 || got.Error != "" {
			t.Errorf("stopping a tab with no call gives %+v", got)
		}
		ann.With(t).Want("ok", "browser_tabs", harness.Args{"action": "close"})
		hers.ends(t, "tab_closed")
		u.With(t).Run("agent", "rm", "bob")
		his.ends(t, "stopped")
		if strings.Contains(u.Logs(), path.Base(path.Dir(his.StreamURL))) || !strings.Contains(u.Logs(), "voice call") {
			t.Errorf("the log is %s", u.Logs())
		}
	})

	t.Run("ends with the browser and the server", func(t *testing.T) {
		if names := ann.With(t).MCP().Names(); !slices.Contains(names, "browser_audio_start") || !slices.Contains(names, "browser_audio_stop") {
			t.Errorf("MCP offers %v", names)
		}
		c := start(t, ann, nil)
		for _, browser := range u.Browsers() {
			if process, err := os.FindProcess(browser.PID); err == nil {
				_ = process.Kill()
			}
		}
		c.ends(t, "browser_exit")
		c = start(t, ann, nil)
		u.With(t).Stop()
		c.ends(t, "browser_exit")
	})
}
