package cli

import (
	"context"
	"os/exec"
	"runtime"

	"github.com/spf13/cobra"

	"usher/internal/config"
	"usher/internal/control"
	"usher/internal/owner"
)

func init() {
	root.AddCommand(&cobra.Command{
		Use:   "portal",
		Short: "Print the portal's address, and on a terminal open it",
		Args:  takes,
		RunE: func(cmd *cobra.Command, _ []string) error {
			cfg, err := loadConfig()
			if err != nil {
				return err
			}
			status, err := control.Ask(cmd.Context(), cfg.Home)
			if err != nil {
				return err
			}
			link, claims := portalLink(cmd.Context(), cfg, status.Locked)
			// Other users can read a program's arguments, so a link that claims the server is never one.
			if !claims && !asJSON && interactive() {
				_ = exec.Command(opener(), link).Start() // the link is printed in any case
			}
			return show(map[string]string{"url": link}, func() { printf("%s", link) })
		},
	})
}

// portalLink is the running server's portal. While there is no vault, it carries the code that lets its reader make one.
func portalLink(ctx context.Context, cfg *config.Config, locked bool) (link string, claims bool) {
	link = serverURL(ctx, cfg) + "/"
	if code := owner.SetupCode(cfg.Home); locked && code != "" {
		return link + "#" + code, true
	}
	return link, false
}

func opener() string {
	switch runtime.GOOS {
	case "darwin":
		return "open"
	case "windows":
		return "explorer"
	}
	return "xdg-open"
}
