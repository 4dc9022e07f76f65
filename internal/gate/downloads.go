package gate

import (
	"errors"
	"path/filepath"

	"usher/internal/cdp"
	"usher/internal/scope"
)

// downloadWish is a client's Browser.setDownloadBehavior. It never reaches
// Chromium: every download goes to the agent's folder.
type downloadWish struct {
	Behavior string `json:"behavior"`
	Path     string `json:"downloadPath"`
	Events   bool   `json:"eventsEnabled"`
}

func wishForDownloads(cmd *command) error {
	in, err := cmd.context()
	if err != nil {
		return err
	}
	var wish downloadWish
	if err := cmd.decode(&wish); err != nil {
		return err
	}
	c := cmd.conn
	c.mu.Lock()
	for old := range c.downloads {
		if old.Life().Err() != nil {
			delete(c.downloads, old)
		}
	}
	denied := c.downloads[in].Behavior == "deny"
	c.downloads[in] = wish
	cmd.session.downloadEvents = cmd.session.downloadEvents || wish.Events
	c.mu.Unlock()
	if deny := wish.Behavior == "deny"; deny != denied {
		in.AllowDownloads(!deny)
	}
	cmd.answer(nil)
	return nil
}

func (c *conn) onDownload(e scope.Event) {
	switch e.Kind {
	case scope.DownloadBegan:
		c.emitDownload("Browser.downloadWillBegin", e.Params)
	case scope.DownloadProgressed:
		c.emitDownload("Browser.downloadProgress", e.Params)
	case scope.DownloadEnded:
		go c.finishDownload(e.Download)
	}
}

func (c *conn) emitDownload(method string, params []byte) {
	for _, s := range c.sessionsWhere(func(s *session) bool { return s.downloadEvents }) {
		s.emit(method, params)
	}
}

// onPageDownload holds back a page's word that a download is complete, since
// the file is not yet where the client will look.
func (s *session) onPageDownload(m cdp.Message) {
	event := parseObject(m.Body)
	guid, state := event.text("guid"), event.text("state")
	if state == "completed" {
		return
	}
	s.conn.mu.Lock()
	if s.pageDownloads[guid] = true; state == "canceled" {
		delete(s.pageDownloads, guid)
	}
	s.conn.mu.Unlock()
	s.pass(m)
}

func (c *conn) finishDownload(d scope.Download) {
	c.mu.Lock()
	wish := c.downloads[d.Context]
	c.mu.Unlock()
	params := cdp.Params{"guid": d.GUID, "totalBytes": d.Total, "receivedBytes": d.Received, "state": "canceled"}
	if d.Err == nil {
		params["state"], params["filePath"] = "completed", d.Path
		if err := c.deliver(d, wish); err != nil {
			c.gate.log.Info("a download stays in the agent's folder only", "agent", c.Scope.Grants().Name, "why", err)
		}
	} else if d.State == "completed" || errors.Is(d.Err, scope.ErrTooLarge) {
		c.gate.log.Warn("a download was not kept", "agent", c.Scope.Grants().Name, "why", d.Err)
	}
	c.emitDownload("Browser.downloadProgress", encode(params))
	for _, s := range c.sessionsWhere(func(s *session) bool {
		announced := s.pageDownloads[d.GUID]
		delete(s.pageDownloads, d.GUID)
		return announced
	}) {
		s.emit("Page.downloadProgress", encode(params))
	}
}

// deliver copies a download to where the client asked for it, if that is within
// the agent's folder or under the temp directory.
func (c *conn) deliver(d scope.Download, wish downloadWish) error {
	folder := c.Scope.Files
	within, outside := folder.Name(wish.Path)
	if wish.Path == "" || within == "." && wish.Behavior != "allowAndName" {
		return nil
	}
	file, err := folder.Open(d.Path)
	if err != nil {
		return err
	}
	defer file.Close()
	if outside != nil {
		return c.gate.copies.add(c.Scope.AgentID, wish.Path, d.GUID, file)
	}
	name := d.GUID
	if wish.Behavior != "allowAndName" {
		name = filepath.Base(d.Path)
	}
	_, err = folder.Put(filepath.Join(within, name), file)
	return err
}
