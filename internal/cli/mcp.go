package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"net/url"
	"os"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/spf13/cobra"

	"usher/internal/config"
	"usher/internal/tools"
)

func init() {
	root.AddCommand(&cobra.Command{
		Use:   "mcp",
		Short: "Serve MCP on stdio, as the agent whose token is in USHER_TOKEN",
		Long: `Serve MCP on stdio, as the agent whose token is in USHER_TOKEN.

Calls are passed to the server at USHER_URL (default http://` + config.DefaultListen + `).
This command never opens the vault or starts a server.`,
		Args: takes,
		RunE: func(cmd *cobra.Command, _ []string) error {
			token := strings.TrimSpace(os.Getenv("USHER_TOKEN"))
			if token == "" || strings.ContainsFunc(token, func(r rune) bool { return r <= ' ' || r > '~' }) {
				return errors.New("USHER_TOKEN does not hold a token; `usher agent add NAME` prints one, with config to paste")
			}
			endpoint, err := mcpEndpoint(cmp.Or(strings.TrimSpace(os.Getenv("USHER_URL")), config.DefaultListen))
			if err != nil {
				return err
			}
			relay := &tools.Relay{URL: endpoint, Token: token, Standby: append(tools.Credentials(nil), tools.Browser(nil)...), Say: func(text string) { say("usher: %s", text) }}
			err = relay.Run(cmd.Context(), &mcp.StdioTransport{})
			if cmd.Context().Err() != nil || errors.Is(err, io.EOF) {
				return nil // a host ends its servers by a signal, or by hanging up
			}
			return err
		},
	})
}

// mcpEndpoint takes the server's address with or without its scheme and /mcp.
func mcpEndpoint(address string) (string, error) {
	if !strings.Contains(address, "://") {
		address = "http://" + address
	}
	u, err := url.Parse(address)
	if err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" {
		// The value is not quoted: a pasted cdp_url holds the token.
		return "", fmt.Errorf("USHER_URL is not the server's address; set it to what `usher serve` prints, such as http://%s", config.DefaultListen)
	}
	return fmt.Sprintf("%s://%s%s/mcp", u.Scheme, u.Host, strings.TrimSuffix(strings.TrimRight(u.Path, "/"), "/mcp")), nil
}
