// Usher lets AI agents use a person's web accounts without holding the credentials.
package main

import (
	"os"

	"usher/internal/cli"
)

func main() { os.Exit(cli.Main()) }
