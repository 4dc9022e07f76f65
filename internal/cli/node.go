package cli

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"

	"usher/web"
)

func init() {
	group("node", "Manage the browsers that people lend to agents").AddCommand(
		&cobra.Command{Use: "add NAME", Short: "Enrol a browser, and print its token once", Example: "  usher node add laptop", Args: takes, RunE: runNodeAdd},
		&cobra.Command{Use: "list", Short: "List the nodes and when each last joined", Args: takes, RunE: withOwner(runNodeList)},
		&cobra.Command{Use: "rm NAME", Short: "Revoke a node's token, cut its connections and fail its tasks", Args: takes, RunE: withOwner(runNodeRemove)},
	)
	root.AddCommand(&cobra.Command{Use: "extension DIR", Short: "Write the Chrome extension that lends a browser", Args: takes, RunE: runExtension})
}

func runNodeAdd(cmd *cobra.Command, args []string) error {
	ctx, name := cmd.Context(), args[0]
	return useOwner(ctx, true, func(o *opened) error {
		token, err := o.AddNode(ctx, name)
		if err != nil {
			return err
		}
		line, err := jsonLine(map[string]string{"name": name, "token": token})
		if err == nil {
			_, err = os.Stdout.Write(line)
		}
		if err != nil { // nobody has the token, so the node would only block its name
			return errors.Join(err, o.RemoveNode(context.WithoutCancel(ctx), name))
		}
		if !asJSON {
			say("\nThe token is not stored and cannot be shown again. Write the extension with `usher extension DIR`,\n"+
				"and give its popup the token and the address %s", serverURL(ctx, o.cfg))
		}
		return nil
	})
}

func runNodeList(_ context.Context, o *opened, _ []string) error {
	nodes, err := o.Nodes()
	if err != nil {
		return err
	}
	rows := [][]string{{"NAME", "ADDED", "LAST JOINED"}}
	for _, n := range nodes {
		joined := "never"
		if !n.Joined.IsZero() {
			joined = n.Joined.Local().Format(time.DateTime)
		}
		rows = append(rows, []string{n.Name, n.Created.Local().Format(time.DateOnly), joined})
	}
	return show(nodes, func() {
		if len(nodes) == 0 {
			say("There are no nodes yet. Add one: usher node add NAME")
			return
		}
		table(rows)
	})
}

func runNodeRemove(ctx context.Context, o *opened, args []string) error {
	if err := o.RemoveNode(ctx, args[0]); err != nil {
		return err
	}
	return done(map[string]string{"name": args[0]}, "Removed %s. Its token no longer works.", args[0])
}

func runExtension(_ *cobra.Command, args []string) error {
	if args[0] == "" {
		return usagef("DIR is empty")
	}
	dir, err := filepath.Abs(args[0])
	if err != nil {
		return err
	}
	if err := web.WriteExtension(dir); err != nil {
		return err
	}
	return done(map[string]string{"dir": dir}, "Wrote the extension. At chrome://extensions, turn on Developer mode, choose Load unpacked, and pick\n  %s", dir)
}
