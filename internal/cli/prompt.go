package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime"
	"strings"
	"unicode/utf8"

	"golang.org/x/term"

	"usher/internal/owner"
	"usher/internal/secret"
)

var errNoTerminal = errors.New("there is no terminal to ask on")

func isTerminal(f *os.File) bool { return term.IsTerminal(int(f.Fd())) }

// interactive reports whether a person is typing on stdin and reading stderr.
func interactive() bool { return isTerminal(os.Stdin) && isTerminal(os.Stderr) }

// readSecret takes a secret from a hidden prompt, or from stdin if that is a pipe or a file.
func readSecret(ctx context.Context, prompt string) (secret.Value, error) {
	if isTerminal(os.Stdin) {
		return askHidden(ctx, prompt)
	}
	return unlessDone(ctx, func() (secret.Value, error) { return secret.Read(os.Stdin) })
}

// askHidden asks on the terminal, also when stdin carries something else.
func askHidden(ctx context.Context, prompt string) (secret.Value, error) {
	line, err := askLine(ctx, prompt, io.Discard)
	return secret.New(line), err
}

// confirm asks a question on the terminal. Enter alone gives usual.
func confirm(ctx context.Context, question string, usual bool) (bool, error) {
	choices := " [y/N] "
	if usual {
		choices = " [Y/n] "
	}
	line, err := askLine(ctx, question+choices, os.Stderr)
	answer := strings.ToLower(strings.TrimSpace(string(line)))
	return err == nil && (answer == "y" || answer == "yes" || answer == "" && usual), err
}

func askLine(ctx context.Context, prompt string, echo io.Writer) ([]byte, error) {
	tty := os.Stdin
	if !isTerminal(tty) {
		name := "/dev/tty"
		if runtime.GOOS == "windows" {
			name = "CONIN$"
		}
		var err error
		if tty, err = os.OpenFile(name, os.O_RDWR, 0); err != nil {
			return nil, errNoTerminal
		}
		defer tty.Close()
		if !isTerminal(os.Stderr) {
			return nil, errNoTerminal // nobody would see the question
		}
	}
	// Echo goes off before the prompt appears, so that even a paste is hidden.
	fd := int(tty.Fd())
	before, err := term.MakeRaw(fd)
	if err != nil {
		return nil, err
	}
	defer func() {
		_ = term.Restore(fd, before)
		fmt.Fprintln(os.Stderr)
	}()
	fmt.Fprint(os.Stderr, owner.Plain(prompt))
	return unlessDone(ctx, func() ([]byte, error) { return editLine(tty, echo) })
}

// editLine reads a byte at a time, so it takes nothing that is meant for the next prompt.
func editLine(tty io.Reader, echo io.Writer) ([]byte, error) {
	const ctrlC, ctrlD, ctrlU, backspace, del = 3, 4, 21, 8, 127
	line, key := make([]byte, 0, secret.MaxSize), make([]byte, 1)
	erase := func() {
		_, size := utf8.DecodeLastRune(line)
		clear(line[len(line)-size:])
		line = line[:len(line)-size]
		_, _ = io.WriteString(echo, strings.Repeat("\b \b", min(size, 1)))
	}
	for len(line) < cap(line) {
		if _, err := io.ReadFull(tty, key); err != nil || key[0] == ctrlC || key[0] == ctrlD {
			clear(line)
			return nil, context.Canceled
		}
		switch key[0] {
		case '\r', '\n':
			return line, nil
		case backspace, del:
			erase()
		case ctrlU:
			for len(line) > 0 {
				erase()
			}
		default:
			line = append(line, key[0])
			_, _ = echo.Write(key)
		}
	}
	clear(line)
	return nil, secret.ErrTooLong
}

// unlessDone lets a signal end a read that cannot be interrupted.
func unlessDone[T any](ctx context.Context, read func() (T, error)) (T, error) {
	var value T
	done := make(chan error, 1)
	go func() {
		var err error
		value, err = read()
		done <- err
	}()
	select {
	case err := <-done:
		return value, err
	case <-ctx.Done():
		return *new(T), ctx.Err()
	}
}
