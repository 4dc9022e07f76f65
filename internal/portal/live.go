package portal

import (
	"context"
	"encoding/binary"
	"errors"
	"net/url"
	"strconv"
	"time"

	"github.com/coder/websocket"
	"github.com/coder/websocket/wsjson"

	"usher/internal/cdp"
	"usher/internal/cleanroom"
	"usher/internal/page"
	"usher/internal/secret"
	"usher/internal/site"
)

// A live view is a socket. Each binary message is a picture: the viewport's width
// and height as two bytes each, then a JPEG. Text messages are JSON.

// stream sends a tab's pictures, and none once over says so.
func stream(ctx context.Context, conn *websocket.Conn, s *cdp.Session, over func() bool) error {
	return page.Screencast(ctx, s, func(p page.Picture) error {
		if over() {
			return errNotPaused
		}
		size := binary.BigEndian.AppendUint16(binary.BigEndian.AppendUint16(nil, uint16(p.Width)), uint16(p.Height))
		// A write that is cancelled closes the socket, which has to outlast a popup.
		limited, cancel := context.WithTimeout(context.WithoutCancel(ctx), 30*time.Second)
		defer cancel()
		return conn.Write(limited, websocket.MessageBinary, append(size, p.JPEG...))
	})
}

// watchTab shows an agent's tab, and takes no input.
func (c *call) watchTab() error {
	tab, err := c.tab()
	if tab == nil {
		return errors.Join(err, errors.New("that tab has closed"))
	}
	if err := c.Record(c.ctx, "watch", "", c.id()); err != nil {
		return err
	}
	return c.socket(func(ctx context.Context, conn *websocket.Conn) {
		if s, err := tab.Context.Browser.Root.Attach(ctx, tab.ID); err == nil {
			defer s.Detach()
			_ = stream(conn.CloseRead(ctx), conn, s, func() bool { return false }) // the script sees the socket close
		}
	})
}

// input is one thing that the person does in a take-over.
type input struct {
	Mouse *cleanroom.Mouse `json:"mouse"`
	Key   string           `json:"key"`
	Text  string           `json:"text"`
	Open  string           `json:"open"`
	Back  bool             `json:"back"`
}

func (in input) apply(ctx context.Context, d cleanroom.Driver) error {
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	switch {
	case in.Mouse != nil:
		return d.Point(ctx, *in.Mouse)
	case in.Key != "":
		return d.Press(ctx, in.Key)
	case in.Text != "":
		return d.Paste(ctx, in.Text)
	case in.Open != "":
		return d.Open(ctx, in.Open)
	case in.Back:
		return d.Back(ctx)
	}
	return nil
}

// drive shows a paused run's page, and passes the person's mouse and keys to it.
func (c *call) drive() error {
	takeover := c.takeover()
	entry, err := c.Vault.Find(c.Vault.DB, c.Person, c.id())
	if takeover == nil || entry == nil {
		return errors.Join(err, errNotPaused)
	}
	if err := c.Record(c.ctx, "take_over", c.id(), ""); err != nil {
		return err
	}
	return c.socket(func(ctx context.Context, conn *websocket.Conn) {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		conn.SetReadLimit(2 * secret.MaxSize)
		go func() {
			defer cancel()
			driver := takeover.Drive()
			for {
				var in input
				if wsjson.Read(ctx, conn, &in) != nil || takeover.Over() {
					return
				}
				err := in.apply(ctx, driver)
				if gone, ok := errors.AsType[*cdp.Error](err); err != nil && !errors.Is(err, page.ErrGone) && (!ok || gone.Code != cdp.CodeGone) {
					_ = wsjson.Write(ctx, conn, data{"notice": sentence(err.Error())})
				}
			}
		}()
		c.follow(ctx, conn, takeover, entry.Site.AllHosts())
	})
}

// follow streams whichever tab is in front, and says where it is, until the run ends.
func (c *call) follow(ctx context.Context, conn *websocket.Conn, takeover *cleanroom.Takeover, hosts site.Hosts) {
	var front *page.Page
	var address string
	sessions := map[*page.Page]*cdp.Session{}
	stop := func() {}
	defer func() { stop() }()
	for {
		if tab := takeover.Page(); tab != front {
			stop()
			// The session is never detached, which would take the tab's authenticator with it. It ends with the run.
			if sessions[tab] == nil {
				sessions[tab], _ = tab.Session.Conn().Root().Attach(ctx, tab.TargetID) // a popup may have closed already
			}
			front, stop = tab, c.streamAside(ctx, conn, sessions[tab], takeover.Over)
		}
		if u, err := url.Parse(front.Main().State().URL); err == nil && site.Origin(u)+u.EscapedPath() != address && u.Host != "" {
			address = site.Origin(u) + u.EscapedPath()
			_ = wsjson.Write(ctx, conn, data{"address": address, "foreign": !hosts.Match(u)})
		}
		select {
		case <-ctx.Done():
			return
		case <-takeover.Done():
			return
		case <-time.After(50 * time.Millisecond):
		}
	}
}

// streamAside streams a session, if there is one, until stop. On a phone the page is laid out for one.
func (c *call) streamAside(ctx context.Context, conn *websocket.Conn, s *cdp.Session, over func() bool) (stop func()) {
	if s == nil {
		return func() {}
	}
	const narrowest, widest = 380, 800
	width, err := strconv.Atoi(c.text("width"))
	narrow := err == nil && width < widest
	if narrow {
		width = max(width, narrowest)
		s.Start("Emulation.setDeviceMetricsOverride", cdp.Params{"width": width, "height": 600, "deviceScaleFactor": 0, "mobile": false})
	}
	ctx, cancel := context.WithCancel(ctx)
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		_ = stream(ctx, conn, s, over) // whatever ended it, follow sees too
	}()
	return func() {
		cancel()
		<-ended
		if narrow {
			s.Start("Emulation.clearDeviceMetricsOverride", nil)
		}
	}
}
