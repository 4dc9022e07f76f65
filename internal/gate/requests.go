package gate

import (
	"cmp"
	"encoding/json/jsontext"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"

	"golang.org/x/net/http/httpguts"

	"usher/internal/egress"
	"usher/internal/scope"
)

func openable(cmd *command) error {
	var address string
	if err := cmd.param("url", &address); err != nil {
		return err
	}
	return scope.CheckURL(address)
}

// explainBlock adds the proxy's reason to the bare error that Chromium gives for it.
func explainBlock(cmd *command) error {
	guard, address, start := cmd.conn.Scope.Egress, cmd.params.text("url"), time.Now()
	cmd.onResult = func(result jsontext.Value) jsontext.Value {
		fields := parseObject(result)
		text := fields.text("errorText")
		if text != "net::ERR_TUNNEL_CONNECTION_FAILED" && text != "net::ERR_EMPTY_RESPONSE" {
			return result
		}
		if why := cmp.Or(guard.Why(address), guard.WhySince(start)); why != nil {
			return fields.with("errorText", text+" ("+why.Error()+")").encode()
		}
		return result
	}
	return nil
}

var errEcho = errors.New("TRACE and TRACK would make the site echo its HttpOnly cookies")

// ordinaryRequest lets an intercepted request become only one that a page could have sent.
func ordinaryRequest(cmd *command) error {
	var method, address string
	var headers []header
	if err := cmp.Or(cmd.param("method", &method), cmd.param("url", &address), cmd.param("headers", &headers)); err != nil {
		return err
	}
	switch {
	case egress.Echoes(method):
		return errEcho
	case method != "" && !httpguts.ValidHeaderFieldName(method) || strings.EqualFold(method, "CONNECT"):
		return fmt.Errorf("%.20q is not a method that a page can send", method)
	case address != "" && !isWeb(address):
		return errNotWeb
	}
	for _, h := range headers {
		if err := h.checkRequest(); err != nil {
			return err
		}
	}
	return nil
}

// webResource is for Network.loadNetworkResource, with which Playwright fetches a
// body that Chromium did not keep. It goes through the context's proxy.
func webResource(cmd *command) error {
	var address string
	if err := cmd.param("url", &address); err != nil {
		return err
	}
	if !isWeb(address) {
		return errNotWeb
	}
	cmd.onResult = func(result jsontext.Value) jsontext.Value {
		cmd.session.noteStream(parseObject(parseObject(result).get("resource")))
		return withhold(result, cmd.in.CookieGrants())
	}
	return nil
}

var errNotWeb = errors.New("a request can be sent only to an http or https URL")

func isWeb(address string) bool {
	scheme, _, _ := strings.Cut(address, ":")
	return strings.EqualFold(scheme, "http") || strings.EqualFold(scheme, "https")
}

func ordinaryHeaders(cmd *command) error {
	var headers map[string]string
	if err := cmd.param("headers", &headers); err != nil {
		return err
	}
	for name, value := range headers {
		if err := (header{name, value}).checkRequest(); err != nil {
			return err
		}
	}
	return nil
}

func (h header) checkRequest() error {
	// Some servers read an underscore as a hyphen.
	switch strings.ReplaceAll(strings.ToLower(strings.TrimSpace(h.Name)), "_", "-") {
	case "host", ":authority", ":method":
		return fmt.Errorf("the %s header cannot be set: it could take the site's cookies to another server", h.Name)
	case "content-length", "transfer-encoding":
		return fmt.Errorf("the %s header cannot be set: a false length makes the next request, cookies and all, this one's body", h.Name)
	case "x-http-method", "x-http-method-override", "x-method-override":
		if egress.Echoes(h.Value) {
			return errEcho
		}
	}
	return nil
}

// openableRedirect keeps a made-up response from leading to a page of the machine's own.
func openableRedirect(cmd *command) error {
	var headers []header
	var binary []byte
	if err := cmp.Or(cmd.param("responseHeaders", &headers), cmd.param("binaryResponseHeaders", &binary)); err != nil {
		return err
	}
	for line := range strings.FieldsFuncSeq(string(binary), func(r rune) bool { return r == 0 || r == '\n' }) {
		name, value, _ := strings.Cut(line, ":")
		headers = append(headers, header{name, value})
	}
	for _, h := range headers {
		// Browsers skip white space and control characters here.
		location := strings.Join(strings.FieldsFunc(h.Value, func(r rune) bool { return r <= ' ' }), "")
		if strings.EqualFold(strings.TrimSpace(h.Name), "location") && hasScheme.MatchString(location) && scope.CheckURL(location) != nil {
			return scope.ErrScheme
		}
	}
	return nil
}

var hasScheme = regexp.MustCompile(`^[a-zA-Z][a-zA-Z0-9+.-]*:`)
