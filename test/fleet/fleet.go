// Package fleet tests the bus and the extension through the real binary, and
// has the master and the node that the tests and the benchmarks drive it with.
package fleet

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"testing"

	"github.com/coder/websocket"

	"usher/test/harness"
)

// Object is a JSON object.
type Object = map[string]any

// Bus is a running usher with a master and a node named laptop.
type Bus struct {
	*harness.Usher
	Master    *harness.Agent
	NodeToken string

	addr   string
	client *http.Client
}

// Start starts a Bus.
func Start(t testing.TB) *Bus { return startOn(t, harness.New(t)) }

func startOn(t testing.TB, u *harness.Usher) *Bus {
	b := &Bus{Usher: u, client: &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 1000}}}
	b.Master, b.NodeToken = b.AddAgentWith("boss", "--fleet"), b.AddNode("laptop")
	b.Serve()
	b.addr = b.Addr()
	t.Cleanup(b.client.CloseIdleConnections)
	return b
}

// Crash is kill -9, and a new server at the same address.
func (b *Bus) Crash() {
	b.Kill()
	b.Serve("--listen", b.addr)
}

// AddNode returns a new node's token.
func (b *Bus) AddNode(name string) string {
	var node struct{ Token string }
	b.JSON(&node, "node", "add", name)
	return node.Token
}

// Request calls a route under /api. A body that is a string is sent as it is.
func (b *Bus) Request(token, method, path string, body any) (status int, answer Object, err error) {
	encoded, err := json.Marshal(body)
	if text, ok := body.(string); ok {
		encoded = []byte(text)
	}
	if err != nil {
		return 0, nil, err
	}
	req, err := http.NewRequest(method, "http://"+b.addr+"/api/"+path, bytes.NewReader(encoded))
	if err != nil {
		return 0, nil, err
	}
	req.Header.Set("Authorization", "Bearer "+token)
	resp, err := b.client.Do(req)
	if err != nil {
		return 0, nil, err
	}
	defer resp.Body.Close()
	if encoded, err = io.ReadAll(resp.Body); err == nil {
		err = json.Unmarshal(encoded, &answer)
	}
	return resp.StatusCode, answer, err
}

// RunTask gives a task as the master, and waits for what polling it answers.
func (b *Bus) RunTask(task Object) (Object, error) {
	status, receipt, err := b.Request(b.Master.Token, http.MethodPost, "task", task)
	if status != http.StatusCreated || err != nil {
		return receipt, err
	}
	_, result, err := b.Request(b.Master.Token, http.MethodGet, "task-result/"+receipt["task_id"].(string)+"?wait=100", nil)
	return result, err
}

// Socket is a bare Phoenix client on one topic, for one goroutine.
type Socket struct {
	*websocket.Conn
	topic string
	refs  int
}

// Dial opens a socket that has not joined.
func (b *Bus) Dial(ctx context.Context, token, workKey string, header http.Header) (*Socket, error) {
	conn, _, err := websocket.Dial(ctx, "ws://"+b.addr+"/socket/websocket?vsn=2.0.0&token="+token, &websocket.DialOptions{HTTPHeader: header}) //nolint:bodyclose // Dial closes it.
	if err != nil {
		return nil, err
	}
	conn.SetReadLimit(-1)
	return &Socket{Conn: conn, topic: "work:" + workKey}, nil
}

// Send sends an event.
func (s *Socket) Send(ctx context.Context, event string, payload Object) error {
	s.refs++
	frame, err := json.Marshal([]any{"1", strconv.Itoa(s.refs), s.topic, event, payload})
	if err != nil {
		return err
	}
	return s.Write(ctx, websocket.MessageText, frame)
}

// Receive returns the next event that is a reply or concerns a task.
func (s *Socket) Receive(ctx context.Context) (event string, payload Object, err error) {
	for {
		_, frame, err := s.Read(ctx)
		if err != nil {
			return "", nil, err
		}
		if head := frame[:min(len(frame), 80)]; bytes.Contains(head, []byte(`,"task.`)) || bytes.Contains(head, []byte(`,"phx_reply"`)) {
			err := json.Unmarshal(frame, &[]any{nil, nil, nil, &event, &payload})
			return event, payload, err
		}
	}
}

// Extension writes the extension, with a config.local.json unless config is nil, and returns its folder.
func (b *Bus) Extension(t testing.TB, config []byte) string {
	dir := t.TempDir()
	b.With(t).Run("extension", dir)
	if config != nil {
		if err := os.WriteFile(filepath.Join(dir, "config.local.json"), config, 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

// Lend runs Chromium as the node laptop until the test ends, with 127.0.0.1 allowed and page open, if it is not "".
func (b *Bus) Lend(t testing.TB, page string) {
	// As Notepad saves it.
	config := "\ufeff{\r\n\"bus\": \"" + b.addr + "\", \"secret\": \"" + b.NodeToken + "\", \"policy\": {\"allow\": [\"127.0.0.1\"]}\r\n}\r\n"
	cmd := harness.NodeCommand(context.Background(), t, "test/fleet/hold.mjs", Object{"extension": b.Extension(t, []byte(config)), "page": page})
	cmd.Stderr = os.Stderr
	stdin, _ := cmd.StdinPipe()
	stdout, _ := cmd.StdoutPipe()
	if err := harness.Start(cmd); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		stdin.Close()
		if err := cmd.Wait(); err != nil {
			t.Error(err)
		}
	})
	if _, err := bufio.NewReader(stdout).ReadString('\n'); err != nil {
		t.Fatalf("the lent browser did not start: %v", err)
	}
}
