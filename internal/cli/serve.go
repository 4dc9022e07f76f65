package cli

import (
	"errors"
	"fmt"
	"log/slog"
	"os"

	"github.com/spf13/cobra"

	"usher/internal/browser"
	"usher/internal/config"
	"usher/internal/control"
	"usher/internal/server"
	"usher/internal/store"
)

func init() {
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Run the server that agents connect to",
		Long: `Run the server that agents connect to, until it is interrupted.

Each flag can also be set in config.yaml under USHER_HOME, with _ for -.
With no passphrase to be had it starts locked, and waits for "usher unlock".`,
		Args: takes,
	}
	var given config.Config
	flags := cmd.Flags()
	flags.StringVar(&given.Listen, "listen", config.DefaultListen, "`HOST:PORT` to listen on; port 0 picks one")
	flags.StringVar(&given.PublicURL, "public-url", "", "the `URL` by which other machines reach the server")
	flags.BoolVar(&given.Headed, "headed", false, "show the browsers' windows")
	flags.StringSliceVar((*[]string)(&given.AllowLoopback), "allow-loopback", nil, "loopback `PORTS` that every agent may reach, such as 3000,8000-8099")
	flags.StringSliceVar((*[]string)(&given.AllowNet), "allow-net", nil, "private networks (`CIDRS`) that every agent may reach")
	flags.BoolVar(&given.Unattended, "unattended", false, "fail at once where a person would be waited for")

	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		cfg, err := loadConfig()
		if err != nil {
			return err
		}
		if err := server.Check(&given); err != nil {
			return usageError{err}
		}
		for name, override := range map[string]func(){
			"listen":         func() { cfg.Listen = given.Listen },
			"public-url":     func() { cfg.PublicURL = given.PublicURL },
			"headed":         func() { cfg.Headed = given.Headed },
			"allow-loopback": func() { cfg.AllowLoopback = given.AllowLoopback },
			"allow-net":      func() { cfg.AllowNet = given.AllowNet },
			"unattended":     func() { cfg.Unattended = given.Unattended },
		} {
			if flags.Changed(name) {
				override()
			}
		}
		return serve(cmd, cfg)
	}
	root.AddCommand(cmd)
}

func serve(cmd *cobra.Command, cfg *config.Config) (err error) {
	ctx := cmd.Context()
	// What can be known to fail is said before a passphrase is asked for, or a vault made.
	if err := server.Check(cfg); err != nil {
		return fmt.Errorf("config.yaml: %w", err)
	}
	if _, err := browser.Find(); err != nil {
		return err
	}
	if running, err := control.Ask(ctx, cfg.Home); err == nil {
		return fmt.Errorf("%w (it is process %d, at %s)", control.ErrRunning, running.PID, running.URL)
	}
	if err := server.CheckPort(cfg); err != nil {
		return err
	}
	a, err := openForServer(ctx, cfg)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, a.Close()) }()
	s, err := server.Start(server.Options{Config: cfg, Access: a, Log: slog.New(slog.NewTextHandler(os.Stderr, nil))})
	if err != nil {
		return err
	}
	defer func() { s.Close() }()
	printf("usher listening on %s", s.URL)
	if exists, _ := a.Vault.Exists(); !exists {
		say("There is no vault yet. `usher portal` prints a link that sets one up; or run `usher init`, then `usher unlock`.")
	} else if a.Locked() {
		say("The vault is locked, so sign-ins will wait. Run `usher unlock`.")
	}
	for err = s.Wait(ctx); errors.Is(err, store.ErrLapsed) && ctx.Err() == nil; err = s.Wait(ctx) {
		s = s.Rejoin(ctx)
	}
	if errors.Is(err, store.ErrLapsed) {
		return nil
	}
	return err
}
