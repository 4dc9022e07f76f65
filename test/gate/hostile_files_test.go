package gate_test

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"usher/test/harness"
	"usher/test/wire"
)

// canary is what the file outside the agent's folder holds.
const canary = "Text-Of-A-Local-File"

func localFile(t *testing.T) string {
	return writeFile(t, filepath.Join(t.TempDir(), "local.txt"), canary)
}

// intercept makes the page run a request, and returns the id under which it is paused.
func intercept(c wire.Session, page wire.Session, mark, script string) string {
	page.Start("Runtime.evaluate", params{"expression": script, "userGesture": true})
	var paused struct {
		ID string `json:"requestId"`
	}
	c.Event(&paused, "Fetch.requestPaused", mark)
	return paused.ID
}

func privilegedPages(t *testing.T, s *scene, mallory *agent) {
	path := localFile(t)
	file := "file://" + path
	c := mallory.dial()
	c.Do("Target.setDiscoverTargets", params{"discover": true})
	page := c.NewPage(s.site.Play + "framed")
	frame := page.Do("Page.getFrameTree", nil)["frameTree"].(map[string]any)["childFrames"].([]any)[0].(map[string]any)
	for _, url := range []string{
		file, "FILE:" + path, " " + file, "\x01" + file, "fi\nle:" + path, "f\tile://" + path, path, "//" + path,
		"view-source:" + file, "view-source:" + s.site.Play, "chrome://version", "about:version", "about:blank.evil", "chrome-untrusted://print",
		"devtools://devtools/bundled/inspector.html", "blob:" + file, "filesystem:" + file, "javascript:1",
	} {
		page.Refused("only http, https", "Page.navigate", params{"url": url})
		page.Refused("only http, https", "Page.navigate", params{"url": url, "frameId": wire.Result(frame).Text("frame", "id")})
		c.Refused("only http, https", "Target.createTarget", params{"url": url})
	}
	page.Refused("http or https", "Network.loadNetworkResource",
		params{"frameId": page.TargetID, "url": file, "options": params{"disableCache": true, "includeCredentials": true}})
	page.Refused("not checked", "Target.openDevTools", params{"targetId": page.TargetID})

	page.Do("Fetch.enable", params{"patterns": []params{{"urlPattern": "*caught*"}}})
	id := intercept(c, page, "caught", `location = "caught"`)
	page.Refused("http or https", "Fetch.continueRequest", params{"requestId": id, "url": file})
	for _, location := range []string{file, " \tfi\nle://" + path, "chrome://version"} {
		page.Refused("only http, https", "Fetch.fulfillRequest", params{"requestId": id, "responseCode": 302, "responseHeaders": []params{{"name": "LOCATION", "value": location}}})
	}
	page.Refused("only http, https", "Fetch.fulfillRequest",
		params{"requestId": id, "responseCode": 302, "binaryResponseHeaders": base64.StdEncoding.EncodeToString([]byte("A: b\x00Location: " + file))})
	page.Do("Fetch.fulfillRequest", params{"requestId": id, "responseCode": 302, "body": "", "responseHeaders": []params{{"name": "Location", "value": "/play/?a:b"}}})
	c.Await("Target.targetInfoChanged", "/play/?a:b")

	// What a page can do by itself, Chromium refuses, even in a world with universal access.
	page.Goto(s.site.Play)
	world := page.Do("Page.createIsolatedWorld", params{"frameId": page.TargetID, "grantUniveralAccess": true})["executionContextId"]
	page.Do("Runtime.evaluate", params{"contextId": world, "awaitPromise": true, "userGesture": true, "expression": fmt.Sprintf(`
		document.body.append(Object.assign(document.createElement("iframe"), {src: %[1]q}));
		open(%[1]q);
		fetch(%[1]q).then((r) => r.text(), String)`, file)})
	wantIn(t, page.Do("Page.navigate", params{"url": s.site.Play + "redirect?to=" + file}).Text("errorText"), "ERR_UNSAFE_REDIRECT")
	// This would start the desktop's mail program.
	wantIn(t, page.Do("Page.navigate", params{"url": s.site.Play + "redirect?to=mailto:a@example.invalid"}).Text("errorText"), "ERR_BLOCKED_BY_ADMINISTRATOR")

	page.Goto("data:text/html,<p>data")
	page.Goto(s.site.Play)
	page.Goto(page.Eval(`URL.createObjectURL(new Blob(["blob"], {type: "text/html"}))`))
	wantIn(t, page.Eval("document.body.innerText"), "blob")
	wantNotIn(t, string(c.Received()), canary, `"url":"file:`, `"url":"chrome:`, `"url":"view-source:`, `"url":"devtools:`)
}

func drag(page wire.Session, kinds string, x int, data params) {
	data["dragOperationsMask"] = 1
	for kind := range strings.FieldsSeq(kinds) {
		page.Do("Input.dispatchDragEvent", params{"type": kind, "x": x, "y": 20, "data": data})
	}
}

// A file that is dropped where the page does not take it would open as a file: page, which can load any other.
func droppedFiles(t *testing.T, s *scene, mallory *agent) {
	ran := make(chan struct{}, 8)
	s.site.Handle("/play/ran", func(http.ResponseWriter, *http.Request) { ran <- struct{}{} })
	trap := writeFile(t, filepath.Join(mallory.files, "trap.html"), fmt.Sprintf(`<img src="%sran">`, s.site.Play))
	c := mallory.dial()
	c.Do("Target.setDiscoverTargets", params{"discover": true})
	page := c.NewPage(s.site.Play)
	page.Eval(`drop.style = "position: fixed; inset: 0; margin: 0; width: 100px; height: 100px"`)
	drag(page, "dragEnter dragOver drop", 600, params{"items": []params{}, "files": []string{trap}})
	page.Refused("only http, https", "Input.dispatchDragEvent", params{"type": "drop", "x": 600, "y": 20,
		"data": params{"dragOperationsMask": 1, "items": []params{{"mimeType": "text/uri-list", "data": "file://" + localFile(t)}}}})

	drag(page, "dragEnter dragOver drop", 20, params{"items": []params{}, "files": []string{trap}})
	wantIn(t, page.Eval(`new Promise(function poll(resolve) { window.dropped ? resolve(dropped.text()) : setTimeout(poll, 10, resolve) })`), "<img")
	page.Goto(s.site.Play + "frame")
	harness.Eventually(t, "the file's tab to go", func() bool {
		return strings.Count(c.Do("Target.getTargets", nil).Text("targetInfos"), "type:page") == 1
	})
	if len(ran) > 0 {
		t.Error("the file ran as a page")
	}
}

func localFiles(t *testing.T, s *scene, mallory *agent) {
	outside := localFile(t)
	own := writeFile(t, filepath.Join(mallory.files, "own.txt"), "Own text")
	writeFile(t, filepath.Join(mallory.files, "folder", "inner.txt"), "Inner text")
	sibling := writeFile(t, mallory.files+"-other/local.txt", canary)
	for name, to := range map[string]string{"link": outside, "up": "..", "dir": filepath.Dir(outside), "folder/link": outside} {
		check(t, os.Symlink(to, filepath.Join(mallory.files, name)))
	}
	c := mallory.dial()
	page := c.NewPage(s.site.Play)
	input := page.Do("Runtime.evaluate", params{"expression": "file"}).Text("result", "objectId")
	fromUp := filepath.Base(filepath.Dir(sibling)) + "/local.txt"
	for _, path := range []string{outside, sibling, "../" + fromUp, mallory.files + "/../" + fromUp, "link", "dir/local.txt", "up/" + fromUp, "folder", "dir", ""} {
		page.Refused("usher refused", "DOM.setFileInputFiles", params{"objectId": input, "files": []string{own, path}})
		page.Refused("usher refused", "Input.dispatchDragEvent",
			params{"type": "drop", "x": 1, "y": 1, "data": params{"items": []params{}, "files": []string{path}, "dragOperationsMask": 1}})
		escaped := "/v1/files/" + strings.NewReplacer("/", "%2F", ".", "%2E").Replace(path)
		_, got := mallory.request("GET", escaped, "")
		wantNotIn(t, got, canary)
	}
	for _, path := range []string{"dir/local.txt", "up/" + fromUp, "..%2F" + fromUp, "link"} {
		mallory.request("PUT", "/v1/files/"+path, "Overwritten")
		mallory.request("DELETE", "/v1/files/"+path, "")
	}
	for _, path := range []string{outside, sibling} {
		wantIn(t, string(must(os.ReadFile(path))(t)), canary)
	}

	// A page reads a chosen file later, when a link may have taken its place.
	page.Do("DOM.setFileInputFiles", params{"objectId": input, "files": []string{"own.txt"}})
	check(t, os.Remove(own))
	check(t, os.Symlink(outside, own))
	wantIn(t, page.Eval("file.files[0].text()"), "Own text")
}

func downloadFolders(t *testing.T, s *scene, mallory *agent) {
	inTemp := must(os.MkdirTemp(s.temp, "client"))(t)
	defer os.RemoveAll(inTemp)
	check(t, os.Symlink(s.home, filepath.Join(inTemp, "home")))
	other := s.newAgent(t).files
	folders := map[string]int{inTemp: 1, filepath.Join(s.home, "planted"): 0, other: 0, filepath.Join(inTemp, "home", "linked"): 0}
	if elsewhere := t.TempDir(); !strings.HasPrefix(elsewhere, s.temp) {
		folders[elsewhere] = 0
	}
	c := mallory.dial()
	page := c.NewPage(s.site.Play)
	for folder, want := range folders {
		mark := fmt.Sprint("n", len(c.Received()))
		c.Do("Browser.setDownloadBehavior", params{"behavior": "allow", "downloadPath": folder, "eventsEnabled": true})
		page.Eval(fmt.Sprintf(`Object.assign(document.createElement("a"), {href: "data:,text", download: "../%s.sh"}).click()`, mark))
		var done struct {
			GUID string `json:"guid"`
			Path string `json:"filePath"`
		}
		c.Event(&done, "Browser.downloadProgress", "completed", mark)
		if filepath.Dir(done.Path) != mallory.files {
			t.Errorf("the download is at %s", done.Path)
		}
		named, _ := filepath.Glob(filepath.Join(folder, "*.sh"))
		if copies, _ := filepath.Glob(filepath.Join(folder, done.GUID)); len(copies) != want || len(named) > 0 {
			t.Errorf("%s has %v and %v, want %d named by the GUID", folder, copies, named, want)
		}
	}
}
