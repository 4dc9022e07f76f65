package cli

import (
	"encoding/json"
	"encoding/xml"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode"

	"pgregory.net/rapid"

	"usher/internal/access"
	"usher/internal/outcome"
	"usher/internal/owner"
	"usher/internal/store"
)

func TestNoTextSteersTheTerminal(t *testing.T) {
	hostile := rapid.StringOf(rapid.OneOf(rapid.Rune(), rapid.RuneFrom([]rune("\x1b\r\n\t\x7f\u009b\u202e\u2028=%"))))
	rapid.Check(t, func(t *rapid.T) {
		text := hostile.Draw(t, "text")
		line, err := jsonLine(text)
		var back string
		if err != nil || json.Unmarshal(line, &back) != nil || back != text {
			t.Fatalf("JSON changed it to %q: %v", back, err)
		}
		for _, out := range []string{plainf("a %s %v", text, []string{text}), owner.CSVRow(store.Event{Detail: text})[7], strings.TrimSuffix(string(line), "\n")} {
			if strings.ContainsFunc(out, unicode.IsControl) || strings.ContainsAny(out, "\u202e\u2028") || strings.HasPrefix(out, "=") {
				t.Fatalf("printed %q", out)
			}
		}
	})
	if got := owner.Plain("é 日本\x9b"); got != `é 日本\ufffd` {
		t.Errorf("got %s", got)
	}
}

func TestLastOutcome(t *testing.T) {
	at := time.Now().Add(-150 * time.Minute)
	for want, last := range map[string]*access.Last{
		"never used":         nil,
		"signed in 2h ago":   {At: at, Status: outcome.Filled},
		"reconnected 2h ago": {At: at, Status: outcome.Filled, Reconnected: true},
		"failed 2h ago at step 3: timeout (selector not found)": {At: at, Reason: outcome.Timeout, Step: "step 3", Why: "selector not found"},
	} {
		if got := lastOutcome(last); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestLaunchdKeepsPathsAsText(t *testing.T) {
	const program, home = "/Apps/R&D <new>/usher", `/Users/a "b"`
	var plist struct {
		Program []string `xml:"dict>array>string"`
		Env     []string `xml:"dict>dict>string"`
	}
	err := xml.Unmarshal([]byte(launchd("/Users/a", home, program, [][2]string{{"USHER_HOME", home}}).text), &plist)
	if err != nil || !slices.Equal(plist.Program, []string{program, "serve"}) || !slices.Equal(plist.Env, []string{home}) {
		t.Errorf("%+v, %v", plist, err)
	}
}

func TestIsolationCases(t *testing.T) {
	for uid, want := range map[int]string{0: risky, 998: sound, 1000: risky, -1: risky} {
		if got, _ := isolation("linux", uid, ""); got != want {
			t.Errorf("uid %d: %s", uid, got)
		}
	}
}
