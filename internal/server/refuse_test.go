package server

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"usher/internal/cluster"
)

func TestAFailedForwardIsMarkedLikeAnyAnswer(t *testing.T) {
	for err, status := range map[error]int{cluster.ErrNotSent: http.StatusServiceUnavailable, cluster.ErrUnanswered: http.StatusGatewayTimeout} {
		w := httptest.NewRecorder()
		refuseForward(w, err)
		if w.Code != status || !strings.HasPrefix(w.Header().Get("X-Robots-Tag"), "noindex") {
			t.Errorf("%v: %d %v", err, w.Code, w.Header())
		}
	}
}
