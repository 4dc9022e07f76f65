package audio

import (
	"encoding/binary"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"testing"
	"time"
)

// pageScript plays and measures sound as any site would. ?hum=HERTZ hums from the start.
const pageScript = `
const hum = (hertz, context = new AudioContext(), to = context.destination) => {
  const oscillator = new OscillatorNode(context, {frequency: hertz}), gain = new GainNode(context, {gain: 0.25});
  oscillator.connect(gain).connect(to);
  oscillator.start();
  return gain;
};
const humming = (hertz) => {
  const context = new AudioContext(), to = context.createMediaStreamDestination();
  hum(hertz, context, to);
  return to.stream;
};
// pitch waits for a loud sound, and returns its frequency to the nearest 50 Hz.
const pitch = async (stream) => {
  const context = new AudioContext(), analyser = new AnalyserNode(context, {fftSize: 8192, smoothingTimeConstant: 0});
  context.createMediaStreamSource(stream).connect(analyser);
  for (const bins = new Float32Array(4096); ; await new Promise((go) => setTimeout(go, 20))) {
    analyser.getFloatFrequencyData(bins);
    const peak = Math.max(...bins);
    if (peak > -30) return "pitch " + Math.round(bins.indexOf(peak) * context.sampleRate / 8192 / 50) * 50;
  }
};
const microphone = () => navigator.mediaDevices.getUserMedia({audio: true});
// meet joins two streams through a TURN server, and returns what each side receives.
const meet = async (port, ...streams) => {
  const iceServers = [{urls: "turn:127.0.0.1:" + port + "?transport=tcp", username: "any", credential: "any"}];
  const [a, b] = self.peers = streams.map(() => new RTCPeerConnection({iceServers, iceTransportPolicy: "relay"}));
  peers.forEach((peer, i) => {
    peer.addTrack(streams[i].getTracks()[0]);
    peer.onicecandidate = (e) => peers[1 - i].addIceCandidate(e.candidate);
  });
  for (const [from, to] of [[a, b], [b, a]]) await from.setLocalDescription().then(() => to.setRemoteDescription(from.localDescription));
  return peers.map((peer) => new MediaStream([peer.getReceivers()[0].track]));
};
const asked = new URLSearchParams(location.search);
if (asked.has("hum")) hum(+asked.get("hum"));
if (asked.has("listen")) microphone().then(pitch).catch((e) => e.name).then((said) => parent.postMessage(said, "*"));
const frame = (src, allow = "") => new Promise((resolve) => {
  addEventListener("message", (e) => resolve(e.data), {once: true});
  document.body.append(Object.assign(document.createElement("iframe"), {src, allow}));
});
`

// newSite returns one site under two names, which Chromium keeps in separate processes.
func newSite(t *testing.T) (home, foreign, port string) {
	mux := http.NewServeMux()
	mux.HandleFunc("/", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Security-Policy", "script-src 'self'")
		_, _ = io.WriteString(w, `<!doctype html><title>Meeting</title><body><script src="/page.js"></script>`)
	})
	mux.HandleFunc("/page.js", func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, pageScript) })
	mux.HandleFunc("/wav/{hertz}", func(w http.ResponseWriter, r *http.Request) {
		hertz, _ := strconv.ParseFloat(r.PathValue("hertz"), 64)
		pcm, size := tone(hertz, 8000, time.Minute), func(n int) []byte { return binary.LittleEndian.AppendUint32(nil, uint32(n)) }
		wav := fmt.Sprintf("RIFF%sWAVEfmt %s\x01\x00\x01\x00%s%s\x02\x00\x10\x00data%s%s", size(36+len(pcm)), size(16), size(8000), size(16000), size(len(pcm)), pcm)
		http.ServeContent(w, r, "tone.wav", time.Time{}, strings.NewReader(wav))
	})
	site := httptest.NewServer(mux)
	t.Cleanup(site.Close)
	port = site.URL[strings.LastIndex(site.URL, ":")+1:]
	return site.URL, "http://localhost:" + port, port
}
