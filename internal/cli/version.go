package cli

import (
	"runtime"

	"github.com/spf13/cobra"

	"usher/internal/config"
)

func init() {
	root.Version = config.Version()
	root.AddCommand(&cobra.Command{
		Use:   "version",
		Short: "Print usher's version",
		Args:  takes,
		RunE: func(*cobra.Command, []string) error {
			platform := runtime.GOOS + "/" + runtime.GOARCH
			result := map[string]string{"version": root.Version, "go": runtime.Version(), "platform": platform}
			return show(result, func() { printf("usher %s (%s, %s)", root.Version, runtime.Version(), platform) })
		},
	})
}
