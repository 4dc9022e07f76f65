package vault

import (
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"usher/internal/secret"
)

func value(s string) secret.Value { return secret.New([]byte(s)) }

func TestFromCommand(t *testing.T) {
	t.Setenv("USHER_PASSPHRASE_FILE", "/the/file")
	t.Setenv("BW_SESSION", "kept")
	sh := func(script string) []string { return []string{"sh", "-c", script} }
	for _, c := range []struct {
		argv          []string
		want, failure string
	}{
		{argv: []string{"echo", "$HOME; `id` *"}, want: "$HOME; `id` *"},
		{argv: sh(`printf ' a \r\nnotes\n'`), want: " a "},
		{argv: sh(`echo "[$USHER_PASSPHRASE_FILE][$BW_SESSION][$(cat)]"`), want: "[][kept][]"},
		{argv: sh(`echo hunter2; echo hunter2 >&2; exit 3`), failure: "sh failed (exit status 3)"},
		{argv: []string{"yes", "hunter2"}, failure: "more than 64 KiB"},
		{argv: []string{"true"}, failure: "printed nothing"},
		{argv: []string{filepath.Join(t.TempDir(), "absent"), "hunter2"}, failure: "was not found"},
	} {
		got, err := FromCommand(t.Context(), c.argv, time.Minute)
		if !got.Equal(value(c.want)) || (err == nil) != (c.failure == "") {
			t.Errorf("%q: wrong value, or %v", c.argv, err)
		} else if err != nil && (!strings.Contains(err.Error(), c.failure) || strings.Contains(err.Error(), "hunter2")) {
			t.Errorf("%q: %v", c.argv, err)
		}
	}
}

func TestTheTimeLimitEndsChildrenToo(t *testing.T) {
	fifo := filepath.Join(t.TempDir(), "fifo")
	if _, err := FromCommand(t.Context(), []string{"sh", "-c", `mkfifo "$0" && echo made`, fifo}, time.Minute); err != nil {
		t.Fatal(err)
	}
	// The child holds the pipe open for as long as it lives.
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		if f, err := os.Open(fifo); err == nil {
			_, _ = io.Copy(io.Discard, f)
			_ = f.Close()
		}
	}()
	_, err := FromCommand(t.Context(), []string{"sh", "-c", `sleep 120 >"$0" & wait`, fifo}, time.Second)
	if err == nil || !strings.Contains(err.Error(), "did not finish in 1s") {
		t.Error(err)
	}
	select {
	case <-ended:
	case <-time.After(time.Minute):
		t.Error("the command's child is still running")
	}
}

func TestCleanTOTP(t *testing.T) {
	const link = "otpauth://totp/Forge:ada?secret=JBSWY3DPEHPK3PXP&digits=8"
	for in, want := range map[string]string{
		"jbsw y3dp-ehpk\u00a03pxp": "JBSWY3DPEHPK3PXP", " " + link + "\n": link,
		"234567": "", "not base32!!": "", "otpauth://hotp/x?secret=JBSWY3DPEHPK3PXP": "", "otpauth://totp/x": "",
	} {
		if got, err := CleanTOTP(value(in)); !got.Equal(value(want)) || (err == nil) != (want != "") {
			t.Errorf("%q: %v", in, err)
		}
	}
}
