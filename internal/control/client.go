package control

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"usher/internal/secret"
)

// Ask returns the status of home's server, or [ErrNoServer].
func Ask(ctx context.Context, home string) (Status, error) {
	return call(ctx, home, verbStatus, secret.Value{})
}

// Sync returns once home's server, if there is one, has acted on every change
// in the database and written its batched audit rows.
func Sync(ctx context.Context, home string) error {
	if _, err := call(ctx, home, verbSync, secret.Value{}); !errors.Is(err, ErrNoServer) {
		return err
	}
	return nil
}

// Unlock hands the passphrase to home's server.
func Unlock(ctx context.Context, home string, passphrase secret.Value) (Status, error) {
	return call(ctx, home, verbUnlock, passphrase)
}

func call(ctx context.Context, home, verb string, body secret.Value) (Status, error) {
	conn, err := dial(ctx, home)
	if err != nil {
		return Status{}, err
	}
	defer conn.Close()
	_ = conn.SetDeadline(time.Now().Add(patience))
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()

	// A failed write shows as a missing reply.
	_, _ = io.WriteString(conn, verb)
	if !body.IsZero() {
		body.Use(func(b []byte) { _, _ = conn.Write(b) })
		_, _ = io.WriteString(conn, "\r\n") // for secret.Read to cut, in place of any that is the secret's own
	}
	_ = conn.CloseWrite()
	var r reply
	if err := json.NewDecoder(conn).Decode(&r); err != nil {
		return Status{}, fmt.Errorf("the server did not answer (%w); restart it", err)
	}
	if r.Error != "" {
		return r.Status, errors.New(r.Error)
	}
	return r.Status, nil
}

func dial(ctx context.Context, home string) (conn *net.UnixConn, err error) {
	if _, err := os.Lstat(filepath.Join(home, socketName)); errors.Is(err, fs.ErrNotExist) {
		return nil, ErrNoServer
	}
	err = withAddress(home, func(address string) error {
		conn, err = new(net.Dialer).DialUnix(ctx, "unix", nil, &net.UnixAddr{Net: "unix", Name: address})
		return err
	})
	const refusedOnWindows = syscall.Errno(10061)
	if errors.Is(err, syscall.ECONNREFUSED) || errors.Is(err, refusedOnWindows) || errors.Is(err, fs.ErrNotExist) {
		return nil, ErrNoServer
	}
	return conn, err
}
