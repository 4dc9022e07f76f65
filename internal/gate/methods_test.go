package gate

import (
	"bufio"
	"encoding/json/v2"
	"errors"
	"fmt"
	"net"
	"net/http"
	"regexp"
	"strings"
	"testing"

	"usher/internal/cdp"
	"usher/test/wire"
)

// reviewed is the Chromium against whose protocol the table was last read.
const reviewed = 156

type protocol struct {
	Domains []struct {
		Name     string `json:"domain"`
		Commands []struct {
			Name       string `json:"name"`
			Parameters []struct {
				Name string `json:"name"`
			} `json:"parameters"`
		} `json:"commands"`
	} `json:"domains"`
}

// askProtocol opens a debugging port, the only way in which Chromium describes itself.
func askProtocol(t *testing.T) (p protocol, version int) {
	b, addr, _ := wire.Chromium(t)
	_, after, _ := strings.Cut(b.Product, "/")
	_, err := fmt.Sscanf(after, "%d", &version)
	check(t, err)
	response, err := http.Get("http://" + addr + "/json/protocol")
	check(t, err)
	defer response.Body.Close()
	check(t, json.UnmarshalRead(response.Body, &p))
	return p, version
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func isRefused(method string) bool {
	_, unknown := errors.AsType[*cdp.Error](refusalOf(method))
	return !unknown
}

func TestEveryMethodIsClassified(t *testing.T) {
	p, version := askProtocol(t)
	names := regexp.MustCompile(`^(browserContextId|targetId|windowId|handle|files|downloadPath|filePath|proxyServer)$`)
	var unclassified []string
	total := 0
	for _, domain := range p.Domains {
		for _, command := range domain.Commands {
			total++
			method := domain.Name + "." + command.Name
			rule, ok := allowed[method]
			if ok && isRefused(method) {
				t.Errorf("%s is both allowed and refused", method)
			}
			if !ok && !isRefused(method) {
				unclassified = append(unclassified, method)
			}
			for _, parameter := range command.Parameters {
				if ok && len(rule.steps) == 0 && names.MatchString(parameter.Name) {
					t.Errorf("%s takes %s, which no step checks", method, parameter.Name)
				}
			}
		}
	}
	report := t.Errorf
	if version > reviewed {
		report = t.Logf // the gate refuses what a later Chromium adds, which is safe
	}
	if total < 500 {
		t.Errorf("Chromium described only %d methods", total)
	}
	if len(unclassified) > 0 {
		report("Chromium %d has methods that are neither allowed nor refused:\n%s", version, strings.Join(unclassified, "\n"))
	}
}

// These parameters have their effect only in other builds or on other systems, so the test looks at the pipe.
func TestDroppedParameters(t *testing.T) {
	ours, chromium := net.Pipe()
	pipe := cdp.NewConn(ours)
	defer pipe.Close()
	c := &conn{share: newShare(), sessions: map[string]*session{}, out: &outbox{stopped: true}}
	c.adopt(&session{Session: pipe.Root()})
	sent := bufio.NewReader(chromium)
	for message, want := range map[string]string{
		`"Input.dispatchKeyEvent","params":{"type":"keyDown","nativeVirtualKeyCode":85,"text":"u"}}`: `"params":{"type":"keyDown","text":"u"}}`,
		`"Network.enable","params":{"enableDurableMessages":true,"maxPostDataSize":1}}`:              `"params":{"maxPostDataSize":1}}`,
	} {
		go c.handle(new(decoder).decode([]byte(`{"id":1,"method":` + message)))
		got, err := sent.ReadString(0)
		check(t, err)
		if !strings.HasSuffix(got, want+"\x00") {
			t.Errorf("Chromium was sent %s, want %s", got, want)
		}
	}
}
