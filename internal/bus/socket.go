package bus

import (
	"context"
	"encoding/json/jsontext"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/coder/websocket"
	"golang.org/x/sync/semaphore"

	"usher/internal/fleet"
)

const (
	// silence is how long a client may send nothing, not even a heartbeat.
	silence = 60 * time.Second
	// maxBatch is how many of a client's reports may share a commit.
	maxBatch = 128
)

var null = jsontext.Value("null")

// message is a frame from a client: [join_ref, ref, topic, event, payload].
type message struct {
	joinRef, ref jsontext.Value
	topic, event string
	payload      jsontext.Value
}

func parse(text []byte) (m message, ok bool) {
	var parts []jsontext.Value
	if fleet.Decode(text, &parts) != nil || len(parts) != 5 {
		return m, false
	}
	m.joinRef, m.ref, m.payload = parts[0], parts[1], parts[4]
	return m, fleet.Decode(parts[2], &m.topic) == nil && fleet.Decode(parts[3], &m.event) == nil
}

// head is a frame up to its payload.
func head(joinRef, ref jsontext.Value, topic, event string) []byte {
	text := fleet.Encode([]any{joinRef, ref, topic, event})
	text[len(text)-1] = ','
	return text
}

// socket is one client's connection, which carries a channel for each topic that it has joined.
type socket struct {
	*outbox
	bus      *Bus
	caller   fleet.Caller
	request  *http.Request
	channels map[string]*channel
	running  sync.WaitGroup

	// Reports are stored beside the reading, so that those which arrive during a commit share the next.
	reports chan queuedReport
	room    *semaphore.Weighted // in bytes
}

type queuedReport struct {
	message
	member *fleet.Member
}

// ServeSocket serves /socket/websocket until the client leaves or the request's context ends.
func (b *Bus) ServeSocket(w http.ResponseWriter, r *http.Request) {
	b.sockets.Add(1)
	defer b.sockets.Done()
	caller, err := b.fleet.Authenticate(Token(r))
	if err != nil {
		// Phoenix answers a bad token with 403.
		refusal := b.refusal(err)
		respond(w, max(statuses[refusal.Reason], http.StatusForbidden), object{"error": refusal.Reason, "message": refusal.Message})
		return
	}
	if version := r.URL.Query().Get("vsn"); version != "" && !strings.HasPrefix(version, "2.") {
		b.refuse(w, fleet.Refuse(fleet.BadRequest, "connect with vsn=2.0.0"))
		return
	}
	conn, err := websocket.Accept(w, r, &websocket.AcceptOptions{InsecureSkipVerify: true}) // the server has checked Origin
	if err != nil {
		return
	}
	conn.SetReadLimit(maxMessage)
	ctx, cut := context.WithCancel(r.Context())
	s := &socket{
		outbox: newOutbox(ctx, cut), bus: b, caller: caller, request: r, channels: map[string]*channel{},
		reports: make(chan queuedReport, maxBatch), room: semaphore.NewWeighted(maxMessage),
	}
	context.AfterFunc(ctx, func() { _ = conn.CloseNow() })
	s.running.Go(func() { s.writeTo(conn) })
	// What a client sent before it left is still stored.
	s.running.Go(func() { s.storeReports(context.WithoutCancel(ctx)) })
	s.read(ctx, conn)
	cut()
	for _, c := range s.channels {
		c.member.Leave()
	}
	close(s.reports)
	s.running.Wait()
}

func (s *socket) read(ctx context.Context, conn *websocket.Conn) {
	silent := time.AfterFunc(silence, s.cut)
	defer silent.Stop()
	for {
		kind, text, err := conn.Read(context.Background())
		if err != nil {
			return
		}
		silent.Reset(silence)
		m, ok := parse(text)
		if !ok || kind != websocket.MessageText {
			_ = conn.Close(websocket.StatusUnsupportedData, "a frame is JSON text: [join_ref, ref, topic, event, payload]")
			return
		}
		s.handle(ctx, m)
	}
}

func (s *socket) handle(ctx context.Context, m message) {
	c := s.channels[m.topic]
	switch {
	case m.topic == "phoenix" && m.event == "heartbeat":
		s.reply(m, object{}, nil)
		// A revocation cuts members, and this may be none.
		if len(s.channels) == 0 && s.bus.revoked(s.request) {
			s.cut()
		}
	case m.event == "phx_join" && strings.HasPrefix(m.topic, topicPrefix):
		s.join(ctx, m)
	case c == nil && m.event == "phx_leave":
		s.reply(m, object{}, nil)
	case c == nil:
		s.reply(m, nil, fleet.Refuse("unmatched topic", "join a topic that starts with %s first", topicPrefix))
	case m.event == "phx_leave":
		// A leave that was meant for an earlier join must not end this one.
		s.reply(m, object{}, nil)
		if m.joinRef.Kind() == 'n' || string(m.joinRef) == string(c.joinRef) {
			s.leave(c)
		}
	case fleet.IsReport(m.event):
		if s.room.Acquire(context.WithoutCancel(ctx), int64(len(m.payload))) == nil {
			s.reports <- queuedReport{m, c.member}
		}
	default:
		response, err := c.call(ctx, m)
		s.reply(m, response, err)
	}
}

func (s *socket) reply(to message, response any, err error) {
	status := "ok"
	if err != nil {
		status, response = "error", s.bus.refusal(err)
	}
	s.add(outgoing{head(to.joinRef, to.ref, to.topic, "phx_reply"), fleet.Encode(object{"status": status, "response": response})})
}

func (s *socket) storeReports(ctx context.Context) {
	for first := range s.reports {
		queued := []queuedReport{first}
		for range len(s.reports) {
			queued = append(queued, <-s.reports)
		}
		for len(queued) > 0 {
			n := 1
			for n < len(queued) && queued[n].member == queued[0].member {
				n++
			}
			s.store(ctx, queued[:n])
			queued = queued[n:]
		}
	}
}

// store commits one member's reports. An ok reply says that the report is durable.
func (s *socket) store(ctx context.Context, queued []queuedReport) {
	batch := make([]*fleet.Report, len(queued))
	for i, q := range queued {
		batch[i] = &fleet.Report{Event: q.event}
		_ = decode(q.payload, &batch[i].Payload) // anything but an object names no task, and is refused for that
	}
	err := queued[0].member.Report(ctx, batch)
	for i, q := range queued {
		s.room.Release(int64(len(q.payload)))
		response := object{"broadcast": true}
		if batch[i].Withdrawn {
			response["cancelled"] = true
		}
		if err != nil {
			batch[i].Refusal = err
		}
		s.reply(q.message, response, batch[i].Refusal)
	}
}
