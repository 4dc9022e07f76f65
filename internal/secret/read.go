package secret

import (
	"bytes"
	"errors"
	"io"
)

// MaxSize bounds a secret that is read from a file, a pipe or a command.
const MaxSize = 64 << 10

// ErrTooLong means that the input holds more than [MaxSize] bytes.
var ErrTooLong = errors.New("a secret can be at most 64 KiB")

// Read takes all of r as one secret. It cuts one trailing line end and a
// leading UTF-8 byte order mark, which editors add unasked, and nothing else.
func Read(r io.Reader) (Value, error) {
	// One fixed buffer, because a growing one would leave copies behind.
	buf := make([]byte, MaxSize+1)
	defer clear(buf)
	n, err := io.ReadFull(r, buf)
	if err == nil {
		return Value{}, ErrTooLong
	}
	if !errors.Is(err, io.EOF) && !errors.Is(err, io.ErrUnexpectedEOF) {
		return Value{}, err
	}
	b := bytes.TrimPrefix(buf[:n], []byte("\uFEFF"))
	if line, cut := bytes.CutSuffix(b, []byte("\n")); cut {
		b = bytes.TrimSuffix(line, []byte("\r"))
	}
	return New(b), nil
}
