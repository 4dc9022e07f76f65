package cli

import (
	"cmp"
	"context"
	"database/sql"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"usher/internal/site"
	"usher/internal/vault"
)

// The names that a shell can complete. They are not sealed, so no passphrase is asked for.
const (
	siteIDs    = `SELECT records.name FROM records JOIN people ON people.id = person WHERE people.name = $1 AND kind = '` + vault.KindSite + `' ORDER BY 1`
	agentNames = `SELECT agents.name FROM agents JOIN people ON people.id = person WHERE people.name = $1 ORDER BY 1`
)

// completions says what each argument of a command is. The last one repeats if the command's does.
var completions = map[string][]string{
	"site show": {siteIDs}, "site test": {siteIDs}, "site passkey": {siteIDs}, "site reset": {siteIDs}, "site logout": {siteIDs}, "site rm": {siteIDs},
	"secret set": {siteIDs}, "secret rm": {siteIDs}, "binding add": {siteIDs}, "binding rm": {siteIDs},
	"agent grant": {agentNames, siteIDs}, "agent revoke": {agentNames, siteIDs},
	"agent allow": {agentNames}, "agent disallow": {agentNames}, "agent rm": {agentNames},
}

// addCompletions tells the shell of names, and to offer files only where a command takes one.
func addCompletions(cmd *cobra.Command) {
	for _, child := range cmd.Commands() {
		addCompletions(child)
	}
	for flag, query := range map[string]string{"site": siteIDs, "sites": siteIDs, "agent": agentNames} {
		if cmd.Flags().Lookup(flag) != nil {
			_ = cmd.RegisterFlagCompletionFunc(flag, func(cmd *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
				return storedNames(cmd.Context(), query, typed), cobra.ShellCompDirectiveNoFileComp
			})
		}
	}
	if cmd.HasSubCommands() || strings.Contains(cmd.Use, "FILE") || strings.Contains(cmd.Use, "DIR") {
		return
	}
	queries := completions[strings.TrimPrefix(cmd.CommandPath(), "usher ")]
	cmd.ValidArgsFunction = func(cmd *cobra.Command, args []string, typed string) (names []string, _ cobra.ShellCompDirective) {
		at := len(args)
		if strings.HasSuffix(cmd.Use, "...") {
			at = min(at, len(queries)-1)
		}
		if 0 <= at && at < len(queries) {
			names = storedNames(cmd.Context(), queries[at], typed)
		}
		return names, cobra.ShellCompDirectiveNoFileComp
	}
}

// storedNames completes the last of the names in typed, which commas separate. On any failure it has none.
func storedNames(ctx context.Context, query, typed string) (names []string) {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	cfg, err := loadConfig()
	if err != nil || vaultAbsent(cfg) {
		return nil
	}
	v, err := openVault(ctx, cfg)
	if err != nil {
		return nil
	}
	defer v.Close()
	earlier := typed[:strings.LastIndex(typed, ",")+1]
	_ = v.DB.Rows(query, []any{cmp.Or(actFor, "owner")}, func(rows *sql.Rows) error {
		var name string
		err := rows.Scan(&name)
		// A locked vault's rows are not verified, and a shell may expand what it is given.
		if site.ValidID(name) && strings.HasPrefix(earlier+name, typed) {
			names = append(names, earlier+name)
		}
		return err
	})
	return names
}
