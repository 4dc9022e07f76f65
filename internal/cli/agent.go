package cli

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"usher/internal/config"
	"usher/internal/control"
	"usher/internal/owner"
	"usher/internal/site"
	"usher/internal/vault"
)

func init() {
	group("agent", "Manage agents, their tokens and their grants").AddCommand(
		agentAddCommand(),
		&cobra.Command{Use: "list", Short: "List the agents and what each may use", Args: takes, RunE: withOwner(runAgentList)},
		grantCommand("grant", "Let an agent use more sites or captures", (*owner.Owner).Grant, "%s may now use %s."),
		grantCommand("revoke", "Take sites or captures away from an agent", (*owner.Owner).Revoke, "%s may no longer use %s."),
		allowCommand("allow", "Open one local address, such as a dev server, to an agent", (*owner.Owner).Allow, "%s may now reach %s."),
		allowCommand("disallow", "Close an address that allow opened", (*owner.Owner).Disallow, "%s may no longer reach %s."),
		&cobra.Command{Use: "rm NAME", Short: "Revoke an agent's token, cut its connections and destroy its contexts", Args: takes, RunE: withOwner(runAgentRemove)},
	)
}

// newAgent is what `agent add` prints.
type newAgent struct {
	Name      string `json:"name"`
	Token     string `json:"token,omitempty"`
	TokenFile string `json:"token_file,omitempty"`
	CDPURL    string `json:"cdp_url"`
	MCPURL    string `json:"mcp_url"`
	FilesDir  string `json:"files_dir"`
}

func agentAddCommand() *cobra.Command {
	var n owner.NewAgent
	var onlyHosts []string
	var tokenFile string
	cmd := &cobra.Command{
		Use:     "add NAME",
		Short:   "Make an agent, and print its token once",
		Example: "  usher agent add bot --sites forge",
		Args:    takes,
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			n.Name, n.Sites = args[0], config.Split(n.Sites)
			if n.OnlyHosts, err = hostsFlag("--only-hosts", onlyHosts); err != nil {
				return err
			}
			if cmd.Flags().Changed("only-hosts") && len(n.OnlyHosts) == 0 {
				return usagef("--only-hosts is empty, which would restrict nothing; name the hosts, or leave it out")
			}
			return useOwner(cmd.Context(), len(n.Sites) == 0, func(o *opened) error { return addAgent(cmd.Context(), o, n, tokenFile) })
		},
	}
	f := cmd.Flags()
	f.StringSliceVar(&n.Sites, "sites", nil, "`IDS` of the sites and captures that it may use")
	f.StringSliceVar(&onlyHosts, "only-hosts", nil, "let it browse only these `HOSTS` and its sites")
	f.BoolVar(&n.Fleet, "fleet", false, "let it send tasks to lent browsers")
	f.StringVar(&tokenFile, "token-file", "", "write the token to `FILE` instead of printing it")
	return cmd
}

func addAgent(ctx context.Context, o *opened, n owner.NewAgent, tokenFile string) error {
	if info, err := os.Stat(tokenFile); err == nil && info.Size() > 0 {
		if held, err := os.ReadFile(tokenFile); err != nil || !bytes.HasPrefix(held, []byte(owner.TokenPrefix)) {
			return fmt.Errorf("%s holds something other than a token; choose another --token-file", tokenFile)
		}
	}
	agent, token, err := o.AddAgent(ctx, n)
	if err != nil {
		return err
	}
	filesDir := o.cfg.FilesDir(agent.ID)
	if tokenFile != "" {
		err = vault.WriteFile(tokenFile, func(w io.Writer) error {
			_, err := io.WriteString(w, token+"\n")
			return err
		})
	}
	if err == nil {
		err = os.MkdirAll(filesDir, 0o700)
	}
	base := serverURL(ctx, o.cfg)
	result := newAgent{Name: agent.Name, Token: token, TokenFile: tokenFile, MCPURL: base + "/mcp", FilesDir: filesDir}
	if tokenFile != "" && !asJSON {
		result.Token, token = "", "TOKEN"
	}
	result.CDPURL = "ws" + strings.TrimPrefix(base, "http") + "/cdp/" + token
	if err == nil {
		err = printAgent(result)
	}
	if err != nil { // nobody has the token, so the agent would only block its name
		return errors.Join(err, o.RemoveAgent(context.WithoutCancel(ctx), agent.Name))
	}
	if !asJSON {
		say(pasteable, result.MCPURL, token, base, result.CDPURL)
	}
	return nil
}

const pasteable = `
The token is not stored and cannot be shown again. For an MCP client:

  {"mcpServers": {"usher": {"type": "http", "url": %[1]q,
    "headers": {"Authorization": "Bearer %[2]s"}}}}

For one that only starts programs:

  {"mcpServers": {"usher": {"command": "usher", "args": ["mcp"],
    "env": {"USHER_URL": %[3]q, "USHER_TOKEN": %[2]q}}}}

For Playwright:

  const browser = await chromium.connectOverCDP(%[4]q);
`

// printAgent prints JSON with or without --json; for a person, a field to a line.
func printAgent(result newAgent) error {
	line, err := jsonLine(result)
	if err != nil {
		return err
	}
	if !asJSON {
		line = indent(line)
	}
	_, err = os.Stdout.Write(line)
	return err
}

// serverURL is where agents reach the server: as it runs now, or else as it is configured.
func serverURL(ctx context.Context, cfg *config.Config) string {
	if cfg.PublicURL != "" {
		return strings.TrimSuffix(cfg.PublicURL, "/")
	}
	address := cfg.Listen
	if status, err := control.Ask(ctx, cfg.Home); err == nil {
		var plainHTTP bool
		if address, plainHTTP = strings.CutPrefix(status.URL, "http://"); !plainHTTP {
			return status.URL
		}
	}
	if host, port, err := net.SplitHostPort(address); err == nil && (host == "" || net.ParseIP(host).IsUnspecified()) {
		address = net.JoinHostPort("127.0.0.1", port)
	}
	return "http://" + address
}

func runAgentList(_ context.Context, o *opened, _ []string) error {
	agents, err := o.Agents()
	if err != nil {
		return err
	}
	type listed struct {
		Name      string    `json:"name"`
		Sites     []string  `json:"sites"`
		OnlyHosts []string  `json:"only_hosts"`
		Allow     []string  `json:"allow"`
		Fleet     bool      `json:"fleet"`
		FilesDir  string    `json:"files_dir"`
		Created   time.Time `json:"created"`
	}
	list := []listed{}
	rows := [][]string{{"NAME", "SITES", "ONLY HOSTS", "ALLOW", "FLEET", "ADDED"}}
	for _, a := range agents {
		l := listed{a.Name, orEmpty(a.Sites), orEmpty(a.OnlyHosts.Strings()), orEmpty(a.Allow.Strings()), a.Fleet, o.cfg.FilesDir(a.ID), a.Created}
		fleet := ""
		if a.Fleet {
			fleet = "yes"
		}
		list = append(list, l)
		rows = append(rows, []string{
			l.Name, strings.Join(l.Sites, ","), strings.Join(l.OnlyHosts, ","), strings.Join(l.Allow, ","), fleet, l.Created.Local().Format(time.DateOnly),
		})
	}
	return show(list, func() {
		if len(list) == 0 {
			say("There are no agents yet. Add one: usher agent add NAME --sites ID")
			return
		}
		table(rows)
	})
}

// orEmpty makes JSON say [] and not null.
func orEmpty(items []string) []string { return append([]string{}, items...) }

func grantCommand(name, short string, act func(*owner.Owner, context.Context, string, ...string) error, said string) *cobra.Command {
	return &cobra.Command{
		Use:   name + " NAME SITE...",
		Short: short,
		Args:  takes,
		RunE: withOwner(func(ctx context.Context, o *opened, args []string) error {
			ids := config.Split(args[1:])
			if len(ids) == 0 {
				return usagef("missing SITE")
			}
			if err := act(o.Owner, ctx, args[0], ids...); err != nil {
				return err
			}
			return done(map[string]any{"name": args[0], "sites": ids}, said, args[0], strings.Join(ids, ", "))
		}),
	}
}

func allowCommand(name, short string, act func(*owner.Owner, context.Context, string, site.Host) error, said string) *cobra.Command {
	return &cobra.Command{
		Use:   name + " NAME HOST:PORT",
		Short: short,
		Args:  takes,
		RunE: withOwner(func(ctx context.Context, o *opened, args []string) error {
			address, err := owner.ParseAddress(args[1])
			if err != nil {
				return err
			}
			if err := act(o.Owner, ctx, args[0], address); err != nil {
				return err
			}
			return done(map[string]string{"name": args[0], "address": address.String()}, said, args[0], address)
		}),
	}
}

func runAgentRemove(ctx context.Context, o *opened, args []string) error {
	if err := o.RemoveAgent(ctx, args[0]); err != nil {
		return err
	}
	return done(map[string]string{"name": args[0]}, "Removed %s. Its token no longer works.", args[0])
}
