package server_test

import (
	"errors"
	"net/http"
	"testing"

	"go.uber.org/goleak"

	"usher/internal/access"
	"usher/internal/config"
	"usher/internal/control"
	"usher/internal/owner/ownertest"
	"usher/internal/server"
)

func TestInMemoryServersTakeTurnsAtAHome(t *testing.T) {
	options := server.Options{Config: &config.Config{Home: t.TempDir(), Listen: "127.0.0.1:0"}, Access: ownertest.New(t).Access}
	options.Access.Watch(func(access.Change) {})() // its goroutine lasts as long as the vault
	defer goleak.VerifyNone(t, goleak.IgnoreCurrent())
	for range 2 {
		s, err := server.Start(options)
		if err != nil {
			t.Fatal(err)
		}
		if _, err := server.Start(options); !errors.Is(err, control.ErrRunning) {
			t.Errorf("a second server: %v", err)
		}
		if _, body := send(t, http.MethodGet, s.URL+"/healthz"); body != "ok\n" {
			t.Errorf("/healthz: %q", body)
		}
		if status, err := control.Ask(t.Context(), options.Config.Home); status.URL != s.URL {
			t.Errorf("the control socket says %v, %v", status, err)
		}
		s.Close()
	}
}
