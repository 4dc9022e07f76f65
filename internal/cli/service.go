package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"html"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"usher/internal/vault"
)

// service is how one system runs a program at login.
type service struct {
	path   string // of the definition
	link   string // that enables it, if the system needs one
	text   string
	reload []string // may fail
	start  []string
	stop   []string
}

func init() {
	var printOnly bool
	install := &cobra.Command{
		Use:   "install",
		Short: "Run the server at login, with systemd or launchd",
		Args:  takes,
		RunE:  func(cmd *cobra.Command, _ []string) error { return installService(cmd.Context(), printOnly) },
	}
	install.Flags().BoolVar(&printOnly, "print", false, "print the definition and change nothing")
	group("service", "Run the server in the background").AddCommand(install,
		&cobra.Command{Use: "uninstall", Short: "Stop the service and remove it", Args: takes, RunE: uninstallService})
}

func thisService() (service, error) {
	cfg, err := loadConfig()
	if err != nil {
		return service{}, err
	}
	program, err := os.Executable()
	if err != nil {
		return service{}, err
	}
	user, err := os.UserHomeDir()
	if err != nil {
		return service{}, err
	}
	// PATH comes along so that the server finds the same browser and password manager.
	env := [][2]string{{"USHER_HOME", cfg.Home}, {"PATH", os.Getenv("PATH")}}
	for _, name := range []string{"USHER_PASSPHRASE_FILE", "USHER_CHROME", "USHER_NO_SANDBOX"} {
		value := os.Getenv(name)
		if value != "" && (name == "USHER_PASSPHRASE_FILE" || strings.ContainsRune(value, filepath.Separator)) {
			if value, err = filepath.Abs(value); err != nil {
				return service{}, err
			}
		}
		if value != "" {
			env = append(env, [2]string{name, value})
		}
	}
	switch runtime.GOOS {
	case "linux":
		dir, err := os.UserConfigDir()
		return systemd(dir, program, env), err
	case "darwin":
		return launchd(user, cfg.Home, program, env), nil
	}
	return service{}, fmt.Errorf("usher has no service for %s; have the system's scheduler run `usher serve` at login", runtime.GOOS)
}

func systemd(configDir, program string, env [][2]string) service {
	// systemd reads C escapes inside quotes, and expands % everywhere.
	quote := func(s string) string { return strings.ReplaceAll(strconv.Quote(s), "%", "%%") }
	var text strings.Builder
	fmt.Fprintf(&text, "[Unit]\nDescription=usher, which signs agents in\n\n[Service]\nExecStart=%s serve\n", quote(program))
	for _, v := range env {
		fmt.Fprintf(&text, "Environment=%s\n", quote(v[0]+"="+v[1]))
	}
	text.WriteString("Restart=on-failure\nRestartSec=2\nKillMode=mixed\nUMask=0077\n\n[Install]\nWantedBy=default.target\n")
	dir := filepath.Join(configDir, "systemd", "user")
	return service{
		path:   filepath.Join(dir, "usher.service"),
		link:   filepath.Join(dir, "default.target.wants", "usher.service"),
		text:   text.String(),
		reload: []string{"systemctl", "--user", "daemon-reload"},
		start:  []string{"systemctl", "--user", "restart", "usher.service"},
		stop:   []string{"systemctl", "--user", "stop", "usher.service"},
	}
}

func launchd(userDir, home, program string, env [][2]string) service {
	var vars strings.Builder
	for _, v := range env {
		fmt.Fprintf(&vars, "    <key>%s</key><string>%s</string>\n", v[0], html.EscapeString(v[1]))
	}
	const label = "usher.server"
	path := filepath.Join(userDir, "Library", "LaunchAgents", label+".plist")
	domain := "gui/" + strconv.Itoa(os.Getuid())
	stop := []string{"launchctl", "bootout", domain + "/" + label}
	return service{
		path: path, reload: stop, start: []string{"launchctl", "bootstrap", domain, path}, stop: stop,
		text: fmt.Sprintf(`<?xml version="1.0" encoding="UTF-8"?>
<!DOCTYPE plist PUBLIC "-//Apple//DTD PLIST 1.0//EN" "http://www.apple.com/DTDs/PropertyList-1.0.dtd">
<plist version="1.0">
<dict>
  <key>Label</key><string>%s</string>
  <key>ProgramArguments</key><array><string>%s</string><string>serve</string></array>
  <key>EnvironmentVariables</key>
  <dict>
%s  </dict>
  <key>RunAtLoad</key><true/>
  <key>KeepAlive</key><dict><key>SuccessfulExit</key><false/></dict>
  <key>ProcessType</key><string>Interactive</string>
  <key>StandardErrorPath</key><string>%s</string>
</dict>
</plist>
`, label, html.EscapeString(program), vars.String(), html.EscapeString(filepath.Join(home, "server.log"))),
	}
}

func installService(ctx context.Context, printOnly bool) error {
	// Without it the service would use another vault, and with it the definition would hold a password.
	if os.Getenv("USHER_DB") != "" {
		return errors.New("USHER_DB is set, and a login service keeps its vault under USHER_HOME; unset it, or run replicas under your system's supervisor")
	}
	s, err := thisService()
	if err != nil {
		return err
	}
	if printOnly {
		return show(map[string]string{"file": s.path, "text": s.text}, func() { fmt.Print(s.text) })
	}
	if err := s.write(); err != nil {
		return err
	}
	_ = manage(ctx, s.reload)
	failed := manage(ctx, s.start)
	return show(map[string]any{"file": s.path, "started": failed == nil}, func() {
		say("Installed %s. The server starts at each login.", s.path)
		if failed != nil {
			say("It is not running yet: %v. Until your next login, run `usher serve`.", failed)
		} else {
			say("It is running now. Unless it has a passphrase file or command, run `usher unlock` after each login.")
		}
	})
}

func (s service) write() error {
	if err := os.MkdirAll(filepath.Dir(s.path), 0o700); err != nil {
		return err
	}
	err := vault.WriteFile(s.path, func(w io.Writer) error {
		_, err := io.WriteString(w, s.text)
		return err
	})
	if err != nil || s.link == "" {
		return err
	}
	// This is all that `systemctl enable` does, and it works with no session bus, as over SSH.
	if err := os.MkdirAll(filepath.Dir(s.link), 0o700); err != nil {
		return err
	}
	_ = os.Remove(s.link)
	return os.Symlink(s.path, s.link)
}

func uninstallService(cmd *cobra.Command, _ []string) error {
	s, err := thisService()
	if err != nil {
		return err
	}
	if _, err := os.Stat(s.path); err != nil {
		return fmt.Errorf("no service is installed at %s; there is nothing to remove", s.path)
	}
	_ = manage(cmd.Context(), s.stop) // it may not be running
	_ = os.Remove(s.link)
	if err := os.Remove(s.path); err != nil {
		return err
	}
	_ = manage(cmd.Context(), s.reload)
	return done(map[string]string{"file": s.path}, "Removed %s. The vault is untouched.", s.path)
}

func manage(ctx context.Context, argv []string) error {
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	out, err := exec.CommandContext(ctx, argv[0], argv[1:]...).CombinedOutput()
	if err != nil {
		return fmt.Errorf("`%s` failed (%s)", strings.Join(argv, " "), cmp.Or(strings.Join(strings.Fields(string(out)), " "), err.Error()))
	}
	return nil
}
