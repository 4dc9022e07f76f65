package vault

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"time"

	"usher/internal/secret"
)

// FromCommand runs argv, with no shell, and returns the first line that it
// prints: pass and its like keep notes on the lines after. The command gets no
// input and none of usher's variables. What it writes to stderr is thrown away,
// and errors name only the program, since either could hold a secret.
func FromCommand(ctx context.Context, argv []string, limit time.Duration) (secret.Value, error) {
	run, stop := context.WithTimeout(ctx, limit)
	defer stop()
	out := &capped{buf: make([]byte, 0, secret.MaxSize), stop: stop}
	defer func() { clear(out.buf) }()

	cmd := exec.CommandContext(run, argv[0], argv[1:]...)
	cmd.Env = slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "USHER_") })
	cmd.Stdout = out
	cmd.WaitDelay = time.Second // a helper daemon that it starts may keep the pipe open
	killTogether(cmd)
	err := cmd.Run()

	line, _, _ := bytes.Cut(out.buf, []byte("\n"))
	line = bytes.TrimSuffix(line, []byte("\r"))
	switch {
	case ctx.Err() != nil:
		err = ctx.Err()
	case out.full:
		err = fmt.Errorf("%s printed more than 64 KiB; have it print the secret alone", argv[0])
	case err != nil && run.Err() != nil:
		err = fmt.Errorf("%s did not finish in %s; unlock your password manager, or allow it longer", argv[0], limit)
	case errors.Is(err, exec.ErrNotFound) || errors.Is(err, os.ErrNotExist):
		err = fmt.Errorf("%s was not found; install it, or give its whole path", argv[0])
	case err != nil && !errors.Is(err, exec.ErrWaitDelay):
		err = fmt.Errorf("%s failed (%v); run it yourself to see why", argv[0], err)
	case len(line) == 0:
		err = fmt.Errorf("%s printed nothing on its first line; have it print the secret there", argv[0])
	default:
		return secret.New(line), nil
	}
	return secret.Value{}, err
}

// capped is a buffer that never grows, and so leaves no copies.
type capped struct {
	buf  []byte
	full bool
	stop func()
}

func (c *capped) Write(p []byte) (int, error) {
	defer clear(p)
	if len(p) > cap(c.buf)-len(c.buf) {
		c.full = true
		c.stop()
		return 0, secret.ErrTooLong
	}
	c.buf = append(c.buf, p...)
	return len(p), nil
}
