package cli

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"usher/internal/browser"
	"usher/internal/config"
	"usher/internal/control"
	"usher/internal/vault"
)

// The verdicts of a check. Only a failure makes doctor exit 1.
const (
	sound  = "ok"
	risky  = "warn"
	broken = "fail"
)

type check struct {
	name string
	run  func(context.Context, *config.Config) (verdict, detail string)
}

var checks = []check{
	{"home", checkHome},
	{"vault", checkVault},
	{"passphrase", checkPassphrase},
	{"chromium", checkChromium},
	{"sandbox", checkSandbox},
	{"server", checkServer},
	{"isolation", checkIsolation},
}

type finding struct {
	Check  string `json:"check"`
	Status string `json:"status"`
	Detail string `json:"detail"`
}

func init() {
	root.AddCommand(&cobra.Command{Use: "doctor", Short: "Say what is wrong with this machine, and how to fix it", Args: takes, RunE: runDoctor})
}

func runDoctor(cmd *cobra.Command, _ []string) error {
	var findings []finding
	cfg, err := loadConfig()
	if err != nil {
		findings = append(findings, finding{"config", broken, oneLine(err)})
		home, err := config.Home()
		if err != nil {
			return err
		}
		cfg = &config.Config{Home: home, Listen: config.DefaultListen}
	}
	for _, c := range checks {
		if c.name == "sandbox" && findings[len(findings)-1].Status == broken {
			continue // a Chromium that does not start is in no sandbox
		}
		verdict, detail := c.run(cmd.Context(), cfg)
		findings = append(findings, finding{c.name, verdict, detail})
	}
	err = show(findings, func() {
		for _, f := range findings {
			printf("%-4s  %-10s  %s", f.Status, f.Check, f.Detail)
		}
	})
	if i := slices.IndexFunc(findings, func(f finding) bool { return f.Status == broken }); i >= 0 {
		return errors.New(findings[i].Detail)
	}
	return err
}

// openToOthers reports whether other users may read what info describes.
func openToOthers(info os.FileInfo) bool {
	return runtime.GOOS != "windows" && info.Mode().Perm()&0o077 != 0
}

func checkHome(_ context.Context, cfg *config.Config) (string, string) {
	info, err := os.Stat(cfg.Home)
	switch {
	case errors.Is(err, os.ErrNotExist):
		return sound, cfg.Home + " will be made on first use"
	case err != nil:
		return broken, err.Error() + "; set USHER_HOME to a folder of your own"
	case !info.IsDir():
		return broken, cfg.Home + " is not a folder; set USHER_HOME to one"
	case openToOthers(info):
		return risky, fmt.Sprintf("other users can list %s; run chmod 700 on it", cfg.Home)
	}
	return sound, cfg.Home
}

func checkVault(ctx context.Context, cfg *config.Config) (string, string) {
	if exists, err := vaultExists(ctx, cfg); err != nil {
		return broken, oneLine(err)
	} else if !exists {
		return risky, vault.ErrNoVault.Error()
	}
	v, err := openVault(ctx, cfg)
	if err == nil {
		err = errors.Join(v.DB.Check(), v.Close())
	}
	if err != nil {
		return broken, oneLine(err) + "; restore a backup with `usher restore --replace FILE`"
	}
	if info, err := os.Stat(vault.Path(cfg.Home)); err == nil && openToOthers(info) {
		return risky, fmt.Sprintf("other users can read %s; run chmod 600 on it", vault.Path(cfg.Home))
	}
	if cfg.Database != "" {
		return sound, "in PostgreSQL, which answers"
	}
	return sound, "the database is sound"
}

func checkPassphrase(ctx context.Context, cfg *config.Config) (string, string) {
	switch passphraseSource(cfg) {
	case "":
		return sound, "typed at the prompt; a server that starts without it waits for `usher unlock`"
	case "passphrase_command": // not run, since it may ask for a fingerprint
		if _, err := exec.LookPath(cfg.PassphraseCommand[0]); err != nil {
			return broken, "passphrase_command: " + cfg.PassphraseCommand[0] + " was not found; install it, or give its whole path"
		}
		return sound, "from " + cfg.PassphraseCommand[0]
	}
	_, err := storedPassphrase(ctx, cfg)
	if exists, _ := vaultExists(ctx, cfg); exists {
		var v *vault.Vault
		if v, err = unlockVault(ctx, cfg, false); err == nil {
			err = v.Close()
		}
	}
	if err != nil {
		return broken, oneLine(err)
	}
	path := os.Getenv("USHER_PASSPHRASE_FILE")
	if info, err := os.Stat(path); err == nil && openToOthers(info) {
		return risky, fmt.Sprintf("other users can read %s; run chmod 600 on it", path)
	}
	return sound, "from " + path
}

func checkChromium(ctx context.Context, cfg *config.Config) (string, string) {
	path, err := browser.Find()
	if err != nil {
		return broken, err.Error()
	}
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	b, err := browser.Launch(ctx, browser.Options{Headed: cfg.Headed})
	if err != nil {
		return broken, oneLine(err)
	}
	defer b.Close()
	offline, err := b.NewContext(ctx, "")
	if err == nil {
		_, err = offline.NewTab(ctx)
	}
	if err != nil {
		return broken, fmt.Sprintf("%s starts but opens no tab (%s); reinstall it, or set USHER_CHROME to another", path, oneLine(err))
	}
	return sound, fmt.Sprintf("%s starts (%s)", b.Product, path)
}

func checkSandbox(context.Context, *config.Config) (string, string) {
	switch {
	case browser.Sandboxed():
		return sound, "Chromium runs in its sandbox"
	case os.Geteuid() == 0:
		return risky, "Chromium has no sandbox as root; run usher as an ordinary user"
	}
	return risky, "Chromium has no sandbox; unset USHER_NO_SANDBOX"
}

func checkServer(ctx context.Context, cfg *config.Config) (string, string) {
	status, err := control.Ask(ctx, cfg.Home)
	switch {
	case err == nil && status.Locked:
		return risky, "running at " + status.URL + ", but locked; run `usher unlock`"
	case err == nil:
		return sound, "running at " + status.URL
	case !errors.Is(err, control.ErrNoServer):
		return broken, oneLine(err)
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", cfg.Listen)
	if err != nil {
		return risky, fmt.Sprintf("not running, and %s cannot be used; stop what holds it, or give `usher serve` another --listen", cfg.Listen)
	}
	_ = listener.Close()
	return sound, "not running; `usher serve` will listen on " + cfg.Listen
}

func checkIsolation(_ context.Context, cfg *config.Config) (string, string) {
	return isolation(runtime.GOOS, os.Geteuid(), passphraseSource(cfg))
}

// isolation tells an account that a person logs in to from one made for a service by its number.
func isolation(goos string, uid int, source string) (verdict, detail string) {
	firstPerson := map[string]int{"linux": 1000, "darwin": 500}[goos]
	if uid > 0 && uid < firstPerson {
		return sound, "usher runs as its own OS user, so an agent's shell under another user can reach neither the vault nor the browsers"
	}
	held := []string{"usher shares an OS user with other programs, so an agent with a shell as this user is held off only in part"}
	if source == "" {
		held = append(held, "it lacks the passphrase, but could replace usher or Chromium")
	} else {
		held = append(held, "it could get the passphrase from "+source)
	}
	return risky, strings.Join(held, ": ") + "; if your agents have a shell, run usher as its own user"
}
