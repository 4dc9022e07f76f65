package server

import (
	"net/http"

	"usher/internal/config"
	"usher/internal/hosted"
	"usher/internal/openapi"
	"usher/internal/scope"
	"usher/internal/tools"
)

// OpenAPI describes every route that is for programs. The portal's are for its own pages, and are left out.
func OpenAPI() ([]byte, error) {
	const about = "The HTTP routes of `usher serve`. Agents' routes refuse a request that has an Origin header, so a web page cannot call them."
	return openapi.Document(config.Release, about, "http://"+config.DefaultListen,
		tools.Routes(), fileRoutes(), protocolRoutes(), voiceRoutes(), fleetRoutes(), hosted.Routes(tools.Refusal{}), operationRoutes())
}

const (
	bytesBody  = openapi.Raw("application/octet-stream")
	textBody   = openapi.Raw("text/plain")
	eventsBody = openapi.Raw("text/event-stream")
)

func answersOK(body openapi.Body) openapi.Answers { return openapi.Answers{http.StatusOK: body} }

func fileRoutes() openapi.Group {
	type fileList struct {
		Files []scope.File `json:"files"`
	}
	type storedFile struct {
		Name string `json:"name"`
		Path string `json:"path"`
	}
	agent := []openapi.Token{openapi.Agent}
	return openapi.Group{
		Name: "files", About: "The agent's folder, from which uploads come and to which downloads go. A name may hold slashes.", Refusal: tools.Refusal{},
		Routes: []openapi.Route{
			{Pattern: "GET /v1/files", ID: "list_files", Summary: "List the files.", Tokens: agent, Answers: answersOK(fileList{})},
			{Pattern: "GET /v1/files/{name...}", ID: "get_file", Summary: "Read a file, or a Range of it.", Tokens: agent,
				Answers: openapi.Answers{http.StatusOK: bytesBody, http.StatusPartialContent: bytesBody}},
			{Pattern: "PUT /v1/files/{name...}", ID: "put_file", Summary: "Write a file.", Tokens: agent, Request: bytesBody, Answers: answersOK(storedFile{})},
			{Pattern: "DELETE /v1/files/{name...}", ID: "delete_file", Summary: "Delete a file.", Tokens: agent, Answers: openapi.Answers{http.StatusNoContent: nil}},
		},
	}
}

func protocolRoutes() openapi.Group {
	type cdpVersion struct {
		Browser   string `json:"Browser"`
		Protocol  string `json:"Protocol-Version"`
		UserAgent string `json:"User-Agent"`
		URL       string `json:"webSocketDebuggerUrl"`
	}
	type tab struct {
		ID          string `json:"id"`
		Type        string `json:"type"`
		Title       string `json:"title"`
		URL         string `json:"url"`
		Description string `json:"description"`
	}
	agent, message := []openapi.Token{openapi.Agent}, map[string]any{}
	site := []openapi.Param{openapi.Query("site", "string", "Gives the connection a private context, signed in to this site")}
	session := []openapi.Param{openapi.Header("Mcp-Session-Id", "From the answer to initialize")}
	return openapi.Group{
		Name: "protocols", About: "Where MCP and CDP begin. Use a client of either; a CDP address holds the agent's token.",
		Refusal: openapi.Either{tools.Refusal{}, textBody},
		Routes: []openapi.Route{
			{Pattern: "POST /mcp", ID: "mcp_send", Summary: "Send an MCP message, by streamable HTTP.", Tokens: agent, Request: message,
				Answers: openapi.Answers{http.StatusOK: openapi.Either{message, eventsBody}, http.StatusAccepted: nil}},
			{Pattern: "GET /mcp", ID: "mcp_listen", Summary: "Listen to an MCP session.", Tokens: agent, Params: session, Answers: answersOK(eventsBody)},
			{Pattern: "DELETE /mcp", ID: "mcp_end", Summary: "End an MCP session.", Tokens: agent, Params: session, Answers: openapi.Answers{http.StatusNoContent: nil}},
			{Pattern: "GET /cdp/{token}", ID: "cdp_connect", Summary: "Open CDP's WebSocket.", Params: site, Answers: openapi.Answers{http.StatusSwitchingProtocols: nil}},
			{Pattern: "GET /cdp/{token}/json/version", ID: "cdp_version", Summary: "Find the WebSocket's address.", Params: site, Answers: answersOK(cdpVersion{})},
			{Pattern: "GET /cdp/{token}/json/list", ID: "cdp_list", Summary: "List the default context's tabs.", Answers: answersOK([]tab{})},
		},
	}
}

func voiceRoutes() openapi.Group {
	type played struct {
		Played int64 `json:"played_ms"`
	}
	type cleared struct {
		played
		Cleared int64 `json:"cleared_ms"`
	}
	type voiceRefusal struct {
		tools.Refusal
		Detail string `json:"detail,omitzero"`
	}
	const call = " /api/browser/audio/{capability}"
	return openapi.Group{
		Name: "voice", About: "A call from browser_audio_start, whose address is the only credential. Sound is signed 16-bit little-endian mono.", Refusal: voiceRefusal{},
		Routes: []openapi.Route{
			{Pattern: "GET" + call + "/stream", ID: "hear", Summary: "Hear the tab, in audio, playback and ended events.", Answers: answersOK(eventsBody)},
			{Pattern: "POST" + call + "/stream", ID: "speak", Summary: "Speak into the tab's microphone.", Request: openapi.Raw("audio/pcm"), Answers: answersOK(played{})},
			{Pattern: "POST" + call + "/clear", ID: "clear_speech", Summary: "Drop the speech that is queued.", Answers: answersOK(cleared{})},
		},
	}
}

func operationRoutes() openapi.Group {
	return openapi.Group{
		Name: "operations", About: "For load balancers, scrapers and crawlers.", Refusal: tools.Refusal{},
		Routes: []openapi.Route{
			{Pattern: "GET /healthz", ID: "health", Summary: "Say whether the server takes requests.",
				Answers: openapi.Answers{http.StatusOK: textBody, http.StatusServiceUnavailable: textBody}},
			{Pattern: "GET /metrics", ID: "metrics", Summary: "Give Prometheus's metrics, to loopback and --metrics-from.", Answers: answersOK(textBody)},
			{Pattern: "GET /robots.txt", ID: "robots", Summary: "Forbid crawling.", Answers: answersOK(textBody)},
		},
	}
}
