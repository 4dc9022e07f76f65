package gate

import (
	"strings"

	"usher/internal/cdp"
)

// eventRules say what becomes of an event of a page's session, by its name or
// else its domain. An event that has no rule is dropped.
var eventRules map[string]func(*session, cdp.Message)

// They are set here because handling an event can start listening for more.
func init() {
	eventRules = map[string]func(*session, cdp.Message){
		"Target.attachedToTarget":   (*session).onAttached,
		"Target.detachedFromTarget": (*session).onDetached,
		"Target.targetInfoChanged":  (*session).passIfAttached,
		"Target.targetCrashed":      (*session).passIfAttached,

		"Inspector.targetReloadedAfterCrash": (*session).onRestarted,

		"Page.downloadWillBegin": (*session).onPageDownload,
		"Page.downloadProgress":  (*session).onPageDownload,

		// These carry headers or cookies, and may come to carry more.
		"Network": (*session).passWithoutCookies,
		"Fetch":   (*session).passWithoutCookies,
		"Audits":  (*session).passWithoutCookies,
		// These are large, and are only what a page sent or was sent.
		"Network.dataReceived":               (*session).pass,
		"Network.eventSourceMessageReceived": (*session).pass,
		"Network.webSocketFrameReceived":     (*session).pass,
		"Network.webSocketFrameSent":         (*session).pass,
	}
	// These tell only of the session's own page and context.
	for domain := range strings.FieldsSeq(`Accessibility Animation CSS Console DOM DOMStorage Debugger Emulation FedCm Input Inspector
		LayerTree Log Media Overlay Page Performance PerformanceTimeline Profiler Runtime Security ServiceWorker Storage WebAudio WebAuthn WebMCP`) {
		eventRules[domain] = (*session).pass
	}
}

func (s *session) onEvent(m cdp.Message) {
	rule, ok := eventRules[m.Method]
	if !ok && !s.isBrowser {
		domain, _, _ := strings.Cut(m.Method, ".")
		rule, ok = eventRules[domain]
	}
	if ok {
		rule(s, m)
	}
}

func (s *session) pass(m cdp.Message) { s.emit(m.Method, m.Body) }

func (s *session) passWithoutCookies(m cdp.Message) {
	s.emit(m.Method, withhold(m.Body, s.context.CookieGrants()))
}

// passIfAttached is for what Chromium says, without discovery, of a session's children.
func (s *session) passIfAttached(m cdp.Message) {
	event := parseObject(m.Body)
	id := event.text("targetId") + parseObject(event.get("targetInfo")).text("targetId")
	if !s.isBrowser && len(s.conn.sessionsOn(id)) > 0 {
		s.pass(m)
	}
}

// onRestarted resumes a worker. Chromium pauses it again at each start, since
// the scope did at its first; a client that never asked for that would not know.
func (s *session) onRestarted(m cdp.Message) {
	s.pass(m)
	if len(s.conn.sessionsWhere(func(s *session) bool { return s.auto != nil && s.auto.wait })) == 0 {
		s.Send("Runtime.runIfWaitingForDebugger", nil, nil)
	}
}
