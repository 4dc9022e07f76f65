package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"usher/internal/importer"
	"usher/internal/secret"
)

type importFlags struct {
	importer.Options
	only   []string
	dryRun bool
}

func init() {
	var flags importFlags
	cmd := &cobra.Command{
		Use:   "import FILE",
		Short: "Import a password export, a 1Claw vault, a workbench manifest or a cookie file",
		Example: "  usher import passwords.csv --dry-run\n  usher import passwords.csv --only github.com,forge\n" +
			"  usher import cookies.txt --site forge",
		Args: takes,
		RunE: func(cmd *cobra.Command, args []string) error { return flags.run(cmd.Context(), args[0]) },
	}
	cmd.Flags().BoolVar(&flags.dryRun, "dry-run", false, "list what would be imported, and change nothing")
	cmd.Flags().StringSliceVar(&flags.only, "only", nil, "import just these ids, titles or domains")
	cmd.Flags().StringVar(&flags.ID, "site", "", "the site that a cookie file is for, or the id to give a manifest's site")
	cmd.Flags().StringVar(&flags.Username, "username", "", "the user name for a manifest's site")
	root.AddCommand(cmd)
}

func (flags importFlags) run(ctx context.Context, path string) error {
	in := os.Stdin
	if path != "-" {
		var err error
		if in, err = os.Open(path); err != nil {
			return err
		}
		defer in.Close()
	}
	data, err := io.ReadAll(io.LimitReader(in, importer.MaxFileSize+1))
	if err != nil {
		return err
	}
	defer clear(data)
	flags.Passphrase = func() (secret.Value, error) { return readSecret(ctx, "1Claw passphrase: ") }
	file, err := importer.Read(data, flags.Options)
	if errors.Is(err, importer.ErrCookies) && flags.ID != "" {
		return useOwner(ctx, false, func(o *opened) error { return flags.cookies(ctx, o, data) })
	} else if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	// A dry run makes no vault, and needs none.
	if cfg, err := loadConfig(); err == nil && flags.dryRun {
		if exists, err := vaultExists(ctx, cfg); err == nil && !exists {
			if err := file.Plan(nil, flags.only); err != nil {
				return err
			}
			return flags.report(file)
		}
	}
	return useOwner(ctx, true, func(o *opened) error {
		if err := o.Import(ctx, file, flags.only, flags.dryRun); err != nil {
			return err
		}
		return flags.report(file)
	})
}

func (flags importFlags) verb() string {
	if flags.dryRun {
		return "Would import"
	}
	return "Imported"
}

func (flags importFlags) cookies(ctx context.Context, o *opened, data []byte) error {
	if len(flags.only) > 0 || flags.Username != "" {
		return usagef("--only and --username do not go with a cookie file, which is filtered to the site's hosts")
	}
	brought, err := o.ImportCookies(ctx, flags.ID, data, flags.dryRun)
	if err != nil {
		return err
	}
	cookies, origins := len(brought.State.Cookies), len(brought.State.Origins)
	result := map[string]any{"site": flags.ID, "cookies": cookies, "origins": origins, "skipped": brought.Skipped, "dry_run": flags.dryRun}
	return show(result, func() {
		sayNotes("Skipped", brought.Skipped)
		say("%s a session for %s (cookies: %d, origins with storage: %d).", flags.verb(), flags.ID, cookies, origins)
	})
}

func (flags importFlags) report(file *importer.File) error {
	type imported struct {
		ID       string   `json:"id"`
		URL      string   `json:"url"`
		Username string   `json:"username"`
		Slots    []string `json:"slots"`
		Where    string   `json:"where"`
	}
	sites, notes := []imported{}, []importer.Note{}
	rows := [][]string{{"ID", "URL", "USERNAME", "SECRETS"}}
	for _, item := range file.Items {
		s, slots := item.Site, slices.Sorted(maps.Keys(item.Secrets))
		sites = append(sites, imported{s.ID, s.LoginURL, s.Username, slots, item.Where})
		rows = append(rows, []string{s.ID, s.LoginURL, s.Username, strings.Join(slots, ", ")})
		for _, reason := range item.Notes {
			notes = append(notes, importer.Note{Where: item.Where, Reason: reason})
		}
	}
	return show(map[string]any{"imported": sites, "skipped": file.Skipped, "notes": notes, "dry_run": flags.dryRun}, func() {
		if len(sites) > 0 {
			table(rows)
		}
		sayNotes("Skipped", file.Skipped)
		sayNotes("Note on", notes)
		say("%s %d, skipped %d.", flags.verb(), len(sites), len(file.Skipped))
		if len(sites) > 0 && !flags.dryRun {
			say("No agent can use them until you run `usher agent grant NAME SITE`. Delete the export if it holds plain passwords.")
		}
	})
}

// sayNotes gives each reason one line, with the places that it applies to.
func sayNotes(lead string, notes []importer.Note) {
	const shown = 20
	var reasons []string
	places := map[string][]string{}
	for _, note := range notes {
		if places[note.Reason] == nil {
			reasons = append(reasons, note.Reason)
		}
		places[note.Reason] = append(places[note.Reason], note.Where)
	}
	for _, reason := range reasons {
		list := places[reason]
		if len(list) > shown {
			list = append(list[:shown], fmt.Sprintf("and %d more (--json lists all)", len(list)-shown))
		}
		say("%s %s: %s.", lead, strings.Join(list, ", "), reason)
	}
}
