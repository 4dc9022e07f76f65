package cli

import (
	"os"

	"github.com/spf13/cobra"

	"usher/internal/server"
)

func init() {
	root.AddCommand(&cobra.Command{
		Use:   "openapi",
		Short: "Print the OpenAPI description of the server's routes",
		Args:  takes,
		RunE: func(*cobra.Command, []string) error {
			document, err := server.OpenAPI()
			if err == nil {
				_, err = os.Stdout.Write(append(document, '\n'))
			}
			return err
		},
	})
}
