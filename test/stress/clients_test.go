//go:build stress && linux

package stress

import (
	"context"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/coder/websocket"

	"usher/test/fleet"
	"usher/test/harness"
	"usher/test/wire"
)

// deaf makes connections that are never read beyond their handshake.
type deaf struct {
	*fleet.Bus
	t     *testing.T
	bot   *harness.Agent
	conns []net.Conn
}

// TestDeafClients has clients ask for more than their sockets hold, and read none of it.
// Others must be served meanwhile, and usher must end the connections by itself.
func TestDeafClients(t *testing.T) {
	var all sync.WaitGroup
	for door, deafen := range map[string]func(*deaf){
		"rest": (*deaf).rest, "mcp": (*deaf).mcp, "upload": (*deaf).upload, "cdp": (*deaf).cdp, "portal": (*deaf).portal, "bus": (*deaf).bus,
	} {
		all.Go(func() {
			t.Run(door, func(t *testing.T) {
				d, s := &deaf{Bus: fleet.Start(t), t: t}, start(t, "named-host")
				s.AddTo(d.Usher, "app")
				d.bot = d.AddAgent("bot", "app").Direct()
				served := func() {
					signInAfresh(d.bot, s, "app")
					d.bot.Want("ok", "http_request", harness.Args{"site_id": "app", "url": "/api/me"})
				}
				served()
				deafen(d)
				served()
				harness.Eventually(t, "usher to hang up", func() bool { return d.held() == 0 })
				served()
			})
		})
	}
	all.Wait()
}

func (d *deaf) dial(ctx context.Context, network, addr string) (net.Conn, error) {
	conn, err := new(net.Dialer).DialContext(ctx, network, addr)
	if err != nil {
		return nil, err
	}
	d.t.Cleanup(func() { conn.Close() })
	if d.conns = append(d.conns, conn); d.held() == 0 {
		d.t.Error("a connection that is open cannot be seen")
	}
	return conn, conn.(*net.TCPConn).SetReadBuffer(4 << 10)
}

// held counts the connections whose far end usher has not closed. A client that
// does not read cannot tell, since the close waits behind the data.
func (d *deaf) held() (n int) {
	table, err := os.ReadFile("/proc/net/tcp")
	check(d.t, err)
	const established = "01"
	for _, conn := range d.conns {
		n += strings.Count(string(table), fmt.Sprintf(":%04X 0100007F:%04X %s", conn.RemoteAddr().(*net.TCPAddr).Port, conn.LocalAddr().(*net.TCPAddr).Port, established))
	}
	return n
}

// post sends a request, less the last bytes of its body.
func (d *deaf) post(path, body string, missing int, headers ...string) {
	conn, err := d.dial(d.t.Context(), "tcp", d.Addr())
	check(d.t, err)
	_, err = fmt.Fprintf(conn, "POST %s HTTP/1.1\r\nHost: %s\r\nAuthorization: Bearer %s\r\nContent-Type: application/json\r\n"+
		"Accept: application/json, text/event-stream\r\n%sContent-Length: %d\r\n\r\n%s", path, d.Addr(), d.bot.Token, strings.Join(headers, ""), len(body)+missing, body)
	check(d.t, err)
}

const largeRequest = `{"site_id": "app", "url": "/api/bytes?n=9000000"}`

func (d *deaf) rest() { d.post("/v1/tools/http_request", largeRequest, 0) }

func (d *deaf) upload() { d.post("/v1/tools/http_request", largeRequest, 1) }

func (d *deaf) mcp() {
	request, err := http.NewRequest(http.MethodPost, d.bot.MCPURL, strings.NewReader(`{"jsonrpc": "2.0", "id": 0, "method": "initialize",
			"params": {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "deaf", "version": "1"}}}`))
	check(d.t, err)
	request.Header = http.Header{"Authorization": {"Bearer " + d.bot.Token}, "Content-Type": {"application/json"}, "Accept": {"application/json, text/event-stream"}}
	response, err := http.DefaultClient.Do(request)
	check(d.t, err)
	response.Body.Close()
	d.post("/mcp", `{"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "http_request", "arguments": `+largeRequest+`}}`, 0,
		"Mcp-Session-Id: "+response.Header.Get("Mcp-Session-Id")+"\r\n")
}

func (d *deaf) socket(path string, protocols ...string) *websocket.Conn {
	conn, _, err := websocket.Dial(d.t.Context(), "ws://"+d.Addr()+path, &websocket.DialOptions{ //nolint:bodyclose // The library closes it.
		HTTPClient: &http.Client{Transport: &http.Transport{DialContext: d.dial}}, Subprotocols: protocols,
	})
	check(d.t, err)
	return conn
}

func (d *deaf) send(conn *websocket.Conn, format string, args ...any) {
	_ = conn.Write(d.t.Context(), websocket.MessageText, fmt.Appendf(nil, format, args...)) // usher may have hung up already
}

// cdp asks for more than a connection may leave unread.
func (d *deaf) cdp() {
	page := wire.Dial(d.t, d.bot.CDPURL).NewPage("")
	conn := d.socket("/cdp/" + d.bot.Token)
	d.send(conn, `{"id":1,"method":"Target.attachToTarget","params":{"targetId":%q,"flatten":true}}`, page.TargetID)
	var attached struct{ Params struct{ SessionID string } }
	_, event, err := conn.Read(d.t.Context())
	check(d.t, err)
	check(d.t, json.Unmarshal(event, &attached))
	for id := range 17 {
		d.send(conn, `{"id":%d,"sessionId":%q,"method":"Runtime.evaluate","params":{"expression":"'x'.repeat(16 << 20)"}}`, 2+id, attached.Params.SessionID)
	}
}

// portal watches a tab whose every frame is new noise.
func (d *deaf) portal() {
	page := wire.Dial(d.t, d.bot.CDPURL).NewPage("")
	page.Eval(`const pen = document.body.appendChild(Object.assign(document.createElement("canvas"), {width: 1200, height: 700})).getContext("2d");
		const noise = pen.createImageData(1200, 700);
		setInterval(() => { noise.data.forEach((_, i) => noise.data[i] = Math.random() * 256); pen.putImageData(noise, 0, 0) }, 500)`)
	request, err := http.NewRequest(http.MethodPost, "http://"+d.Addr()+"/unlock", strings.NewReader("passphrase="+url.QueryEscape(harness.Passphrase)))
	check(d.t, err)
	request.Header = http.Header{"Usher-Visit": {""}, "Content-Type": {"application/x-www-form-urlencoded"}}
	response, err := http.DefaultClient.Do(request)
	check(d.t, err)
	defer response.Body.Close()
	var visit struct{ Token string }
	check(d.t, json.NewDecoder(response.Body).Decode(&visit))
	d.socket("/agents/bot/tabs/"+page.TargetID+"/view", "usher", visit.Token)
}

// bus is a node that is given more than it may fall behind by. It sends heartbeats, so silence is not why it is cut.
func (d *deaf) bus() {
	conn := d.socket("/socket/websocket?vsn=2.0.0&token=" + d.NodeToken)
	d.send(conn, `["1","1","work:deaf","phx_join",{"agent_name":"laptop"}]`)
	_, _, err := conn.Read(d.t.Context())
	check(d.t, err)
	for i := 0; d.held() > 0; i++ {
		d.send(conn, `[null,"2","phoenix","heartbeat",{}]`)
		status, answer, err := d.Request(d.Master.Token, http.MethodPost, "task", fleet.Object{"to": "laptop", "work_key": "deaf", "instructions": strings.Repeat("x", 4<<20)})
		if status != http.StatusCreated || i == 100 {
			d.t.Fatalf("task %d: %d %v %v", i, status, answer, err)
		}
	}
}
