// Package cli is usher's command line.
//
// Each file adds its commands to a parent from init. A command writes results
// with [show] or [table], talks with [say], and returns an error, which Main
// prints as one line. Policy lives in package owner, not here.
package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"usher/internal/secret"
)

var (
	root = &cobra.Command{
		Use:   "usher",
		Short: "Let AI agents use your web accounts without holding your credentials",
		Example: `  usher site add forge --url https://git.example.com/user/login --username ada
  usher agent add bot --sites forge
  usher serve`,
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	siteCmd = group("site", "Manage the sites that agents may sign in to")

	// asJSON is the --json flag, which every command takes.
	asJSON bool
)

func init() {
	root.PersistentFlags().BoolVar(&asJSON, "json", false, "print results as JSON")
}

// Main runs the command in os.Args and returns its exit code: 0 for success,
// 1 for failure and 2 for usage.
func Main() int {
	if err := secret.Harden(); err != nil {
		say("usher: cannot protect this process's memory: %v", err)
		return 1
	}
	ctx, stop := untilSignal()
	defer stop(nil)

	// Whatever fails before a command's own code starts is a mistake in the arguments.
	started := false
	markStart(root, &started)
	addCompletions(root)
	cmd, err := root.ExecuteContextC(ctx)
	switch {
	case err == nil:
		return 0
	case !started || errors.As(err, new(usageError)):
		say("usher: %s; see `%s --help`", oneLine(err), cmd.CommandPath())
		return 2
	case errors.Is(err, context.Canceled):
		say("usher: interrupted")
	default:
		say("usher: %s", oneLine(err))
	}
	return 1
}

// errTerminated is the cause of a command's end when that is SIGTERM.
var errTerminated = fmt.Errorf("terminated: %w", context.Canceled)

func untilSignal() (context.Context, context.CancelCauseFunc) {
	ctx, stop := context.WithCancelCause(context.Background())
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	go func() {
		first := <-signals
		signal.Stop(signals) // a second one ends the process at once
		stop(map[os.Signal]error{syscall.SIGTERM: errTerminated}[first])
	}()
	return ctx, stop
}

func markStart(cmd *cobra.Command, started *bool) {
	if run := cmd.RunE; run != nil {
		cmd.RunE = func(cmd *cobra.Command, args []string) error {
			*started = true
			return run(cmd, args)
		}
	}
	for _, child := range cmd.Commands() {
		markStart(child, started)
	}
}

func oneLine(err error) string { return strings.Join(strings.Fields(err.Error()), " ") }

// usageError is a mistake in the arguments that only the command can see.
type usageError struct{ error }

func usagef(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

// group adds to root a command that only holds others.
func group(name, short string) *cobra.Command {
	cmd := &cobra.Command{
		Use:   name,
		Short: short,
		RunE: func(cmd *cobra.Command, args []string) error {
			var names []string
			for _, child := range cmd.Commands() {
				names = append(names, child.Name())
			}
			if len(args) > 0 {
				return usagef("%s has no command %q, only %s", name, args[0], strings.Join(names, ", "))
			}
			return usagef("%s needs a command: %s", name, strings.Join(names, ", "))
		},
	}
	root.AddCommand(cmd)
	return cmd
}

// takes checks the arguments against the command's Use line, where each word
// is one argument, [WORD] is optional and WORD... repeats. Its error never
// quotes an extra argument, which may be a password.
func takes(cmd *cobra.Command, args []string) error {
	words := strings.Fields(cmd.Use)[1:]
	if len(args) < len(words) && !strings.HasPrefix(words[len(args)], "[") {
		return fmt.Errorf("missing %s", strings.TrimSuffix(words[len(args)], "..."))
	}
	if len(args) > len(words) && !strings.Contains(cmd.Use, "...") {
		return fmt.Errorf("too many arguments for `%s`", strings.TrimSuffix(cmd.UseLine(), " [flags]"))
	}
	return nil
}
