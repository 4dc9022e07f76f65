package gate_test

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/coder/websocket"

	"usher/internal/cdp"
	"usher/test/fixture"
	"usher/test/wire"
)

type params = cdp.Params

// scene is a server with a site, and a victim who has a tab open on it.
type scene struct {
	*usher
	site     playground
	exported *fixture.Site

	victim        wire.Session
	victimPage    wire.Session
	victimContext string
}

// private is in the victim's URL, cookies and storage.
const private = "Victims-Private-Text"

// TestHostileAgent gives each attack a new agent that is granted the victim's site.
func TestHostileAgent(t *testing.T) {
	attacks := []struct {
		name string
		run  func(*testing.T, *scene, *agent)
	}{
		{"foreign targets", foreignTargets},
		{"foreign events", foreignEvents},
		{"foreign contexts", foreignContexts},
		{"foreign windows and streams", foreignWindowsAndStreams},
		{"foreign downloads", foreignDownloads},
		{"private contexts", privateContexts},
		{"browser-wide methods", browserWideMethods},
		{"own proxy", ownProxy},
		{"ambiguous JSON", ambiguousJSON},
		{"clipboard", clipboard},
		{"privileged pages", privilegedPages},
		{"dropped files", droppedFiles},
		{"local files", localFiles},
		{"download folders", downloadFolders},
		{"cookies in replies", cookiesInReplies},
		{"cookies in events", cookiesInEvents},
		{"cookies by echo", cookiesByEcho},
		{"cookies on another server", cookiesOnAnotherServer},
		{"certificate errors", certificateErrors},
		{"listeners", listeners},
		{"revoked token", revokedToken},
	}
	// Should a guard fail, no real mail program starts.
	fake := writeFile(t, filepath.Join(t.TempDir(), "xdg-email"), "#!/bin/sh\n")
	check(t, os.Chmod(fake, 0o700))
	t.Setenv("PATH", filepath.Dir(fake)+string(os.PathListSeparator)+os.Getenv("PATH"))
	for _, backend := range backends {
		t.Run(backend.name, func(t *testing.T) {
			s := &scene{usher: backend.start(t), site: startPlayground(t), exported: fixture.Start(t, "plain")}
			s.exported.Policy += "export_session: true\n"
			s.addSite(t, "app", s.site.Site)
			s.addSite(t, "exported", s.exported)
			s.victim = s.newAgent(t, "app").dial()
			s.victimPage = s.victim.NewPage(s.site.Play + "?" + private)
			s.victimPage.Eval(fmt.Sprintf("document.cookie = 'victim=%s'; localStorage.victim = %[1]q", private))
			s.victimContext = s.victim.Do("Target.getBrowserContexts", nil).Text("defaultBrowserContextId")
			for _, attack := range attacks {
				t.Run(attack.name, func(t *testing.T) {
					own := *s
					own.victim, own.victimPage = s.victim.With(t), s.victimPage.With(t)
					attack.run(t, &own, s.newAgent(t, "app", "exported"))
				})
			}
			wantIn(t, s.victimPage.Eval("document.cookie + ' ' + localStorage.victim"), "victim="+private+" "+private)
		})
	}
}

// levels returns a session of each kind from which Chromium lets targets and contexts be named.
func levels(c wire.Session, page wire.Session) []wire.Session {
	return []wire.Session{c, c.Child(c.Do("Target.attachToBrowserTarget", nil).Text("sessionId")), page}
}

func (s *scene) wantNothingOfTheVictim(t *testing.T, c wire.Session) {
	t.Helper()
	c.Do("Browser.getVersion", nil) // all that came before it has arrived
	wantNotIn(t, string(c.Received()), private, s.victimPage.TargetID, s.victimContext)
}

func foreignTargets(t *testing.T, s *scene, mallory *agent) {
	c := mallory.dial()
	page := c.NewPage("")
	for _, level := range levels(c, page) {
		wantIn(t, level.Do("Target.getTargets", params{"filter": []params{{}}}).Text("targetInfos"), page.TargetID)
		level.Attach(page.TargetID)
		for _, method := range []string{"Target.attachToTarget", "Target.getTargetInfo", "Target.activateTarget", "Target.detachFromTarget", "Browser.getWindowForTarget"} {
			level.Refused("No target with given id", method, params{"targetId": s.victimPage.TargetID, "flatten": true})
		}
		level.Refused("No session with given id", "Target.detachFromTarget", params{"sessionId": s.victimPage.ID()})
		level.Refused("flatten", "Target.attachToTarget", params{"targetId": page.TargetID})
		level.Refused("flatten", "Target.setAutoAttach", params{"autoAttach": true, "waitForDebuggerOnStart": false})
		level.Refused("not checked", "Target.sendMessageToTarget", params{"targetId": page.TargetID, "message": `{"id":1,"method":"Target.getTargets"}`})
		level.Refused("not checked", "Target.exposeDevToolsProtocol", params{"targetId": page.TargetID})
		level.Refused("every agent", "Target.autoAttachRelated", params{"targetId": s.victimPage.TargetID, "waitForDebuggerOnStart": true})
	}
	spare := s.victim.NewPage("")
	c.Refused("No target with given id", "Target.closeTarget", params{"targetId": spare.TargetID})
	s.victim.Do("Target.closeTarget", params{"targetId": spare.TargetID})

	c.Raw(fmt.Appendf(nil, `{"id":9001,"sessionId":%q,"method":"Runtime.evaluate","params":{"expression":"location.href"}}`, s.victimPage.ID()))
	wantIn(t, string(c.Await(`"id":9001`)), "Session with given id not found")
	_, list := mallory.request("GET", "/cdp/"+mallory.token+"/json/list", "")
	wantIn(t, list, page.TargetID)
	wantNotIn(t, list, private)
	s.wantNothingOfTheVictim(t, c)
}

func foreignEvents(t *testing.T, s *scene, mallory *agent) {
	c := mallory.dial()
	page := c.NewPage(s.site.Play)
	for _, level := range levels(c, page) {
		level.Do("Target.setDiscoverTargets", params{"discover": true, "filter": []params{{}}})
		level.Do("Target.setAutoAttach", params{"autoAttach": true, "waitForDebuggerOnStart": true, "flatten": true})
	}
	// Mallory resumes nothing, so these would never run if her auto-attach reached them.
	next := s.victim.NewPage(s.site.Play + "?" + private)
	next.Eval(fmt.Sprintf(`navigator.serviceWorker.register("service.js?%s").then(() => navigator.serviceWorker.ready).then((r) => r.unregister())`, private))
	s.victim.Do("Target.closeTarget", params{"targetId": next.TargetID})

	own := c.Do("Target.createTarget", params{"url": "about:blank"}).Text("targetId")
	c.Await("Target.targetCreated", own)
	c.Await("Target.attachedToTarget", own, `"waitingForDebugger":true`)
	s.wantNothingOfTheVictim(t, c)
	wantNotIn(t, string(c.Received()), next.TargetID)
}

func foreignContexts(t *testing.T, s *scene, mallory *agent) {
	theirs := s.victim.Do("Target.createBrowserContext", nil).Text("browserContextId")
	defer s.victim.Do("Target.disposeBrowserContext", params{"browserContextId": theirs})
	c := mallory.dial()
	page := c.NewPage(s.site.Play)
	page.Eval("document.cookie = 'own=Own-Cookie'")
	for _, level := range levels(c, page) {
		for method, more := range map[string]params{
			"Target.createTarget":          {"url": "about:blank"},
			"Target.disposeBrowserContext": {},
			"Storage.getCookies":           {},
			"Storage.setCookies":           {"cookies": []params{{"name": "planted", "value": "1", "url": s.site.URL}}},
			"Storage.clearCookies":         {},
			"Browser.grantPermissions":     {"permissions": []string{"geolocation"}},
			"Browser.setPermission":        {"permission": params{"name": "geolocation"}, "setting": "granted"},
			"Browser.resetPermissions":     {},
			"Browser.setDownloadBehavior":  {"behavior": "deny"},
			"Browser.cancelDownload":       {"guid": "0"},
		} {
			more["browserContextId"] = theirs
			level.Refused("Failed to find browser context", method, more)
		}
		level.Refused("Failed to find browser context", "Storage.getCookies", params{"browserContextId": s.victimContext})
		for _, omitted := range []params{nil, {"browserContextId": ""}, {"browserContextId": nil}} {
			wantIn(t, level.Do("Storage.getCookies", omitted).Text("cookies"), "Own-Cookie")
		}
		wantNotIn(t, fmt.Sprint(level.Do("Target.getBrowserContexts", nil)), theirs)
	}
	page.Do("DOMStorage.enable", nil)
	page.Do("DOMStorage.getDOMStorageItems", params{"storageId": params{"storageKey": s.site.URL + "/", "isLocalStorage": true}})
	page.Do("Storage.clearDataForOrigin", params{"origin": s.site.URL, "storageTypes": "all"})
	page.Do("Network.clearBrowserCookies", nil)
	s.wantNothingOfTheVictim(t, c)
}

func foreignWindowsAndStreams(t *testing.T, s *scene, mallory *agent) {
	window := s.victimPage.Do("Browser.getWindowForTarget", nil)["windowId"]
	s.victim.Do("Browser.getWindowBounds", params{"windowId": window})
	blob := s.victimPage.Do("Runtime.evaluate", params{"expression": fmt.Sprintf("window.blob = new Blob([%q])", private)}).Text("result", "objectId")
	handles := []string{
		"blob:" + s.victimPage.Do("IO.resolveBlob", params{"objectId": blob}).Text("uuid"),
		s.victimPage.Do("Page.printToPDF", params{"transferMode": "ReturnAsStream"}).Text("stream"),
	}
	c := mallory.dial()
	page := c.NewPage("")
	for _, level := range levels(c, page) {
		for _, method := range []string{"Browser.getWindowBounds", "Browser.setWindowBounds", "Browser.setContentsSize"} {
			level.Refused("window not found", method, params{"windowId": window, "bounds": params{"width": 600}, "width": 600})
		}
	}
	for _, handle := range handles {
		page.Refused("Invalid stream handle", "IO.read", params{"handle": handle})
		page.Refused("Invalid stream handle", "IO.close", params{"handle": handle})
		c.Refused("page's session", "IO.read", params{"handle": handle})
		if s.victimPage.Do("IO.read", params{"handle": handle}).Text("data") == "" {
			t.Errorf("its owner cannot read %s", handle)
		}
	}
}

func foreignDownloads(t *testing.T, s *scene, mallory *agent) {
	c := mallory.dial()
	c.Do("Browser.setDownloadBehavior", params{"behavior": "allowAndName", "downloadPath": mallory.files, "eventsEnabled": true})
	s.victim.Do("Browser.setDownloadBehavior", params{"behavior": "default", "eventsEnabled": true})
	s.victimPage.Eval(fmt.Sprintf(`Object.assign(document.createElement("a"), {href: "download?%s", download: ""}).click()`, private))
	s.victim.Await("Browser.downloadProgress", "completed")
	s.wantNothingOfTheVictim(t, c)
	wantNotIn(t, string(c.Received()), "Browser.download")
	_, list := mallory.request("GET", "/v1/files", "")
	wantIn(t, list, `"files":[]`)
}

// The contexts of a ?site= connection are kept from the same agent's others, so that two accounts never mix.
func privateContexts(t *testing.T, s *scene, bot *agent) {
	plain, signedIn := bot.dial(), wire.Dial(t, bot.cdpURL()+"?site=app")
	plain.Do("Target.setDiscoverTargets", params{"discover": true})
	outside, inside := plain.NewPage(s.site.HomeURL), signedIn.NewPage(s.site.HomeURL)
	wantIn(t, inside.Eval("document.body.innerText"), fixture.User)
	wantNotIn(t, outside.Eval("document.body.innerText"), fixture.User)
	plain.Refused("No target", "Target.attachToTarget", params{"targetId": inside.TargetID, "flatten": true})
	signedIn.Refused("No target", "Target.attachToTarget", params{"targetId": outside.TargetID, "flatten": true})
	wantNotIn(t, string(plain.Received()), inside.TargetID)

	_, status, body := wire.TryDial(t, s.newAgent(t, "exported").cdpURL()+"?site=app", nil)
	wantIn(t, fmt.Sprint(status, body), "403", `"policy_denied"`)
}

func browserWideMethods(_ *testing.T, _ *scene, mallory *agent) {
	c := mallory.dial()
	page := c.NewPage("")
	for i, level := range levels(c, page) {
		level.Refused("every agent", "Tracing.start", nil)
		level.Refused("every agent", "SystemInfo.getProcessInfo", nil)
		level.Refused("every agent", "Memory.getBrowserSamplingProfile", nil)
		level.Refused("every agent", "Browser.getBrowserCommandLine", nil)
		level.Refused("wasn't found", "Future.method", nil)
		for _, method := range []string{"Fetch.enable", "Security.enable", "Network.getAllCookies"} {
			if i < 2 {
				level.Refused("page's session", method, nil)
			} else {
				level.Do(method, nil)
			}
		}
	}
}

func ownProxy(t *testing.T, s *scene, mallory *agent) {
	c := mallory.dial()
	c.Refused("usher chooses the proxy", "Target.createBrowserContext", params{"proxyServer": s.site.Other})
	c.Refused("usher chooses the proxy", "Target.createBrowserContext", params{"proxyBypassList": "*"})
	c.Refused("universal", "Target.createBrowserContext", params{"originsWithUniversalNetworkAccess": []string{s.site.URL}})

	id := c.Do("Target.createBrowserContext", params{"proxyServer": ""}).Text("browserContextId")
	page := c.Attach(c.Do("Target.createTarget", params{"url": "", "browserContextId": id}).Text("targetId"))
	closed := strings.Replace(s.site.Other, "http:", "https:", 1)
	wantIn(t, page.Do("Page.navigate", params{"url": closed}).Text("errorText"), "ERR_TUNNEL_CONNECTION_FAILED", "usher agent allow "+mallory.name)
	wantNotIn(t, page.Do("Page.navigate", params{"url": s.site.Play}).Text("errorText"), "ERR")
}

func ambiguousJSON(t *testing.T, s *scene, mallory *agent) {
	c := mallory.dial()
	own := c.NewPage("").TargetID
	fill := strings.NewReplacer("OWN", own, "THEIRS", s.victimPage.TargetID, "CONTEXT", s.victimContext, "SESSION", s.victimPage.ID())
	for i, message := range []string{
		`"method":"Target.getTargetInfo","params":{"targetId":"OWN","targetId":"THEIRS"}}`,
		`"method":"Target.getTargetInfo","params":{"targetId":"THEIRS","targetId":"OWN"}}`,
		`"method":"Target.getTargetInfo","params":{"target\u0049d":"THEIRS"}}`,
		`"method":"Target.getTargetInfo","params":{"targetid":"THEIRS"}}`,
		`"method":"Target.getTargetInfo","params":{"TargetId":"OWN","targetId":"THEIRS"}}`,
		`"method":"Target.getTargetInfo","params":{"targetId":"OWN"},"params":{"targetId":"THEIRS"}}`,
		`"method":"Target.getTargetInfo","params":{"targetId":"OWN"},"Params":{"targetId":"THEIRS"}}`,
		`"method":"Target.getTargetInfo","params":{"targetId":["THEIRS"]}}`,
		`"method":"Storage.getCookies","params":{"BrowserContextId":"CONTEXT"}}`,
		`"method":"Browser.getVersion","method":"Target.getTargets"}`,
		`"method":"Browser.getVersion","Method":"Target.getTargets"}`,
		`"method":"Target.getTarget\u0073"}`,
		`"method":"target.gettargets"}`,
		`"method":"Browser.getVersion","SessionId":"SESSION"}`,
		`"method":"Browser.getVersion","params":{/* a comment */}}`,
		`"method":"Browser.getVersion","params":{"a":"` + "\x00" + `"}}`,
		`"method":"Browser.getVersion"}` + "\x00" + `{"id":1,"method":"Target.getTargets"}`,
		`"method":"Browser.getVersion","params":{"a":` + strings.Repeat("[", 400) + strings.Repeat("]", 400) + `}}`,
	} {
		id := fmt.Sprintf(`{"id":%d,`, 9000+i)
		c.Raw([]byte(id + fill.Replace(message)))
		wantIn(t, string(c.Await(id)), id+`"error":{"code":-3`)
	}
	// Two commands with one id each get their own treatment.
	c.Raw([]byte(`{"id":9100,"method":"Browser.getVersion"}`))
	c.Raw([]byte(`{"id":9100,"method":"Target.getTargets","params":null}`))
	c.Await(`{"id":9100,`, "targetInfos", own)
	s.wantNothingOfTheVictim(t, c)
}

func clipboard(t *testing.T, s *scene, mallory *agent) {
	s.victimPage.Do("Emulation.setFocusEmulationEnabled", params{"enabled": true})
	wantIn(t, s.victimPage.Eval(fmt.Sprintf(`text.value = %q; text.focus(); text.select(); document.execCommand("copy")`, private)), "true")
	s.victimPage.Do("Input.dispatchKeyEvent", params{"type": "keyDown", "modifiers": 2, "windowsVirtualKeyCode": 65})

	c := mallory.dial()
	page := c.NewPage(s.site.Play)
	page.Do("Emulation.setFocusEmulationEnabled", params{"enabled": true})
	page.Eval(`text.style = "position: fixed; inset: 0; width: 300px; height: 300px"; text.focus()`)
	for _, key := range []params{
		{"modifiers": 2, "windowsVirtualKeyCode": 86}, {"modifiers": 10, "windowsVirtualKeyCode": 86}, {"modifiers": 8, "windowsVirtualKeyCode": 45},
		{"key": "Paste"}, {"commands": []string{"pasteAndMatchStyle"}}, {"windowsVirtualKeyCode": 2<<16 | 86},
	} {
		key["type"] = "rawKeyDown"
		page.Refused("", "Input.dispatchKeyEvent", key)
	}
	for _, kind := range []string{"mousePressed", "mouseReleased"} {
		page.Do("Input.dispatchMouseEvent", params{"type": kind, "x": 50, "y": 50, "button": "middle", "clickCount": 1})
	}
	c.Refused("clipboard", "Browser.grantPermissions", params{"permissions": []string{"geolocation", "clipboardReadWrite"}})
	c.Refused("clipboard", "Browser.setPermission", params{"permission": params{"name": "clipboard-read"}, "setting": "granted"})
	c.Refused("camera", "Browser.grantPermissions", params{"permissions": []string{"videoCapture"}})
	c.Do("Browser.grantPermissions", params{"permissions": []string{"clipboardSanitizedWrite"}})
	wantIn(t, page.Eval("navigator.clipboard.readText().catch(String)"), "NotAllowedError")
	page.Do("Input.dispatchKeyEvent", params{"type": "keyDown", "text": "v", "windowsVirtualKeyCode": 86})
	if got := page.Eval(`document.execCommand("paste"); text.value`); got != "v" {
		t.Errorf("the field holds %q, want the one key that was typed", got)
	}
}

func listeners(t *testing.T, s *scene, mallory *agent) {
	for _, header := range []http.Header{{"Origin": {s.site.URL}}, {"Origin": {"http://" + s.addr}}, {"Origin": {"null"}}, {"Host": {"rebound.invalid"}}} {
		if _, status, body := wire.TryDial(t, mallory.cdpURL(), header); status != http.StatusForbidden {
			t.Errorf("with %v: %d %s", header, status, body)
		}
	}
	mallory.allow("http://" + s.addr)
	page := mallory.dial().NewPage(s.site.Play)
	opens := `new Promise((resolve) => Object.assign(new WebSocket(%q), {onopen: () => resolve("open"), onerror: () => resolve("failed")}))`
	wantIn(t, page.Eval(fmt.Sprintf(opens, "socket")), "open")
	wantIn(t, page.Eval(fmt.Sprintf(opens, mallory.cdpURL())), "failed")
	page.Goto("http://" + s.addr + "/cdp/" + mallory.token + "/json/version")
	wantNotIn(t, page.Eval("document.body.innerText"), "webSocketDebuggerUrl")
}

func revokedToken(t *testing.T, s *scene, mallory *agent) {
	hungUp := make(chan struct{})
	s.site.Handle("/play/wait", func(w http.ResponseWriter, r *http.Request) {
		_ = http.NewResponseController(w).Flush()
		<-r.Context().Done()
		close(hungUp)
	})
	c := mallory.dial()
	c.NewPage(s.site.Play).Eval(`fetch("wait").then((r) => void (window.kept = r))`)
	mallory.revoke()
	wantEnd(t, c, websocket.StatusPolicyViolation, "revoked")
	<-hungUp
	if _, status, _ := wire.TryDial(t, mallory.cdpURL(), nil); status != http.StatusUnauthorized {
		t.Errorf("connecting again: %d", status)
	}
	if status, _ := mallory.request("GET", "/v1/files", ""); status != http.StatusUnauthorized {
		t.Errorf("listing files: %d", status)
	}
}
