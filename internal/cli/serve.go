package cli

import (
	"cmp"
	"context"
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
	flags.BoolVar(&given.Voice, "voice", false, "let each agent hear one tab and speak into its microphone")
	flags.StringVar(&given.Vault, "vault", "", "be a bridge to the hosted vault at `URL`, and keep no vault here")
	flags.StringVar(&given.VaultSites, "vault-sites", "", "a site `FILE` with user names and steps, for a hosted vault that has none")
	flags.StringVar(&given.TLSCert, "tls-cert", "", "serve https with the PEM certificate chain in `FILE`")
	flags.StringVar(&given.TLSKey, "tls-key", "", "the `FILE` with that certificate's key")
	flags.StringSliceVar((*[]string)(&given.TrustedProxy), "trusted-proxy", nil, "`CIDRS` of the proxies that end TLS in front of the server")
	flags.StringSliceVar((*[]string)(&given.AllowHTTPFrom), "allow-http-from", nil, "`CIDRS` of a private network from which plain http is taken")
	flags.StringSliceVar((*[]string)(&given.MetricsFrom), "metrics-from", nil, "`CIDRS` that may read /metrics, besides loopback")
	flags.StringVar(&given.LogFormat, "log-format", "text", "the log's `FORMAT`: text or json")
	flags.DurationVar(&given.Drain, "drain", config.DefaultDrain, "how long calls in progress get to finish after SIGTERM")
	flags.StringVar(&given.OIDCIssuer, "oidc-issuer", "", "let people sign in through the OpenID provider at `URL`")
	flags.StringVar(&given.OIDCClientID, "oidc-client-id", "", "usher's client `ID` at that provider")
	flags.StringVar(&given.OIDCSecretFile, "oidc-secret-file", "", "the `FILE` with that client's secret, if it has one")

	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		cfg, err := loadConfig()
		if err != nil {
			return err
		}
		if err := server.Check(&given); err != nil {
			return usageError{err}
		}
		for name, override := range map[string]func(){
			"listen":           func() { cfg.Listen = given.Listen },
			"public-url":       func() { cfg.PublicURL = given.PublicURL },
			"headed":           func() { cfg.Headed = given.Headed },
			"allow-loopback":   func() { cfg.AllowLoopback = given.AllowLoopback },
			"allow-net":        func() { cfg.AllowNet = given.AllowNet },
			"unattended":       func() { cfg.Unattended = given.Unattended },
			"voice":            func() { cfg.Voice = given.Voice },
			"vault":            func() { cfg.Vault = given.Vault },
			"vault-sites":      func() { cfg.VaultSites = given.VaultSites },
			"tls-cert":         func() { cfg.TLSCert = given.TLSCert },
			"tls-key":          func() { cfg.TLSKey = given.TLSKey },
			"trusted-proxy":    func() { cfg.TrustedProxy = given.TrustedProxy },
			"allow-http-from":  func() { cfg.AllowHTTPFrom = given.AllowHTTPFrom },
			"metrics-from":     func() { cfg.MetricsFrom = given.MetricsFrom },
			"log-format":       func() { cfg.LogFormat = given.LogFormat },
			"drain":            func() { cfg.Drain = given.Drain },
			"oidc-issuer":      func() { cfg.OIDCIssuer = given.OIDCIssuer },
			"oidc-client-id":   func() { cfg.OIDCClientID = given.OIDCClientID },
			"oidc-secret-file": func() { cfg.OIDCSecretFile = given.OIDCSecretFile },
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
	log, err := newLog(cfg.LogFormat)
	if err = cmp.Or(err, server.CheckWaysIn(cfg)); err != nil {
		return usageError{err}
	}
	slog.SetDefault(log)
	if _, err := browser.Find(); err != nil {
		return err
	}
	if running, err := control.Ask(ctx, cfg.Home); err == nil {
		return fmt.Errorf("%w (it is process %d, at %s)", control.ErrRunning, running.PID, running.URL)
	}
	if err := server.CheckPort(cfg); err != nil {
		return err
	}
	a, closeVault, err := openBackend(ctx, cfg, log)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, closeVault()) }()
	s, err := server.Start(server.Options{Config: cfg, Access: a, Log: log})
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
	// Someone who presses Ctrl-C wants their terminal back, and a supervisor wants no call lost.
	if errors.Is(context.Cause(ctx), errTerminated) {
		draining, cancel := context.WithTimeout(context.WithoutCancel(ctx), cfg.Drain)
		defer cancel()
		s.Drain(draining)
	}
	return err
}

func newLog(format string) (*slog.Logger, error) {
	switch format {
	case "", "text":
		return slog.New(slog.NewTextHandler(os.Stderr, nil)), nil
	case "json":
		return slog.New(slog.NewJSONHandler(os.Stderr, nil)), nil
	}
	return nil, fmt.Errorf("the log format is %q; write text or json", format)
}
