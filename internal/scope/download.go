package scope

import (
	"cmp"
	"encoding/json/jsontext"
	"errors"
	"os"
	"path/filepath"

	"usher/internal/cdp"
)

var errCancelled = errors.New("the download was cancelled or failed")

// Download is a file that one of the agent's pages saves.
type Download struct {
	GUID     string  `json:"guid"`
	URL      string  `json:"url"`
	Name     string  `json:"suggestedFilename"`
	FrameID  string  `json:"frameId"`
	Received float64 `json:"receivedBytes"`
	Total    float64 `json:"totalBytes"`
	State    string  `json:"state"`

	Context *Context `json:"-"`
	// When it has ended: the file in the agent's folder, or why there is none.
	Path string `json:"-"`
	Err  error  `json:"-"`
}

type transfer struct {
	Download
	began jsontext.Value // the first event's params, until its owner is known and told
	room  *arrival       // nil until its owner is known
}

func (k *tracker) onDownload(m cdp.Message) {
	d, ok := k.update(m)
	if !ok {
		return
	}
	s := d.Context.Scope
	always := func() bool { return true }
	if d.began != nil {
		s.tell(Event{Kind: DownloadBegan, Download: d.Download, Params: d.began}, always)
	}
	switch d.State {
	case "inProgress":
		if d.Err != nil {
			d.Cancel()
		}
		s.tell(Event{Kind: DownloadProgressed, Download: d.Download, Params: m.Body}, always)
	case "completed", "canceled":
		go func() {
			d.Path, d.Err = d.save()
			s.tell(Event{Kind: DownloadEnded, Download: d.Download}, always)
		}()
	}
}

// update folds an event into its transfer, and returns a copy once the owner is known.
func (k *tracker) update(m cdp.Message) (transfer, bool) {
	var event Download
	if m.Decode(&event) != nil {
		return transfer{}, false
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	if m.Method == "Browser.downloadWillBegin" {
		k.downloads[event.GUID] = &transfer{Download: event, began: m.Body}
	}
	d := k.downloads[event.GUID]
	if d == nil {
		return transfer{}, false
	}
	d.Received, d.Total, d.State = event.Received, event.Total, event.State
	if d.State == "completed" || d.State == "canceled" {
		delete(k.downloads, d.GUID)
	}
	if d.Context == nil {
		if d.Context = k.ownerOf(d); d.Context == nil {
			return transfer{}, false
		}
		d.room = &arrival{folder: d.Context.Scope.Files}
	}
	if d.Err == nil {
		d.Err = d.room.grow(int64(max(d.Received, d.Total)))
	}
	now := *d
	d.began = nil
	return now, true
}

// ownerOf works around events that name no context. A frame that is not a target
// is unknown, but then the folder that the file appears in tells.
func (k *tracker) ownerOf(d *transfer) *Context {
	if t := k.targets[d.FrameID]; t != nil {
		return t.Context
	}
	for _, c := range k.contexts {
		for _, name := range []string{d.GUID + ".crdownload", d.GUID} {
			if _, err := os.Lstat(filepath.Join(c.transitDir(), name)); err == nil {
				return c
			}
		}
	}
	return nil
}

// Cancel stops the download, without waiting.
func (d Download) Cancel() {
	d.Context.Browser.Root.Start("Browser.cancelDownload", cdp.Params{"guid": d.GUID, "browserContextId": d.Context.ID})
}

func (d transfer) save() (string, error) {
	defer d.room.end()
	path := filepath.Join(d.Context.transitDir(), d.GUID)
	defer os.Remove(path)
	if d.Err != nil || d.State != "completed" {
		return "", cmp.Or(d.Err, errCancelled)
	}
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	return d.Context.Scope.Files.save(d.room, d.Name, file)
}
