package cli

import (
	"context"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"usher/internal/access"
	"usher/internal/hosted"
	"usher/internal/site"
	"usher/internal/vault"
)

func init() {
	group("device", "Manage the bridges that are paired with this vault").AddCommand(
		&cobra.Command{Use: "list", Short: "List the devices, revoked ones too", Args: takes, RunE: withOwner(runDeviceList)},
		&cobra.Command{Use: "revoke LABEL", Short: "End a device's credential, sessions and grants", Args: takes, RunE: withOwner(runDeviceRevoke)},
	)
	group("binding", "Choose the sites whose secrets paired devices may have").AddCommand(
		bindingAddCommand(),
		&cobra.Command{Use: "list", Short: "List the bindings", Args: takes, RunE: withOwner(runBindingList)},
		&cobra.Command{Use: "rm SITE", Short: "Keep a site's secrets on this server again", Args: takes, RunE: withOwner(runBindingRemove)},
	)
	group("workload", "Manage the credentials that stand in for your token on an unattended bridge").AddCommand(
		workloadAddCommand(),
		&cobra.Command{Use: "list", Short: "List the workload credentials", Args: takes, RunE: withOwner(runWorkloadList)},
		&cobra.Command{Use: "rm NAME", Short: "Revoke a workload credential and its sessions", Args: takes, RunE: withOwner(runWorkloadRemove)},
	)
}

// listing shows rows, or says how to add the first.
func listing(v any, rows [][]string, none string) error {
	return show(v, func() {
		if len(rows) == 1 {
			say("%s", none)
			return
		}
		table(rows)
	})
}

func moment(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.Local().Format(time.DateTime)
}

func runDeviceList(_ context.Context, o *opened, _ []string) error {
	devices, err := o.Devices()
	if err != nil {
		return err
	}
	rows := [][]string{{"LABEL", "ID", "PLATFORM", "PAIRED", "LAST SEEN", "REVOKED"}}
	for _, d := range devices {
		rows = append(rows, []string{d.Label, d.ID, d.Platform, moment(d.Created), moment(d.Seen), moment(d.Revoked)})
	}
	return listing(hosted.Devices(devices).Devices, rows, "There are no devices yet. On one, run: usher pair URL")
}

func runDeviceRevoke(ctx context.Context, o *opened, args []string) error {
	if err := o.RevokeDevice(ctx, args[0]); err != nil {
		return err
	}
	return done(map[string]string{"label": args[0]}, "Revoked %s. Its credential no longer works.", args[0])
}

func bindingAddCommand() *cobra.Command {
	var b vault.Binding
	var hosts []string
	cmd := &cobra.Command{Use: "add SITE", Short: "Let paired devices have a site's secrets, for agents that are granted it", Args: takes}
	cmd.Flags().StringSliceVar(&hosts, "hosts", nil, "only these of the site's `HOSTS`")
	cmd.Flags().StringVar(&b.FormPath, "form-path", "", "give the password only on a page whose path matches `PATTERN`")
	cmd.Flags().StringSliceVar(&b.FormFields, "form-fields", nil, "give the password only to a form with these field `NAMES`")
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		if b.Hosts, err = site.ParseHosts(hosts); err != nil {
			return usagef("--hosts %v", err)
		}
		b.Site = args[0]
		return useOwner(cmd.Context(), false, func(o *opened) error {
			if err := o.Bind(cmd.Context(), &b); err != nil {
				return err
			}
			return done(map[string]string{"id": b.ID, "site": b.Site}, "Bound %s. Paired devices may now sign in to it.", b.Site)
		})
	}
	return cmd
}

func runBindingList(_ context.Context, o *opened, _ []string) error {
	bindings, err := o.Bindings()
	if err != nil {
		return err
	}
	rows := [][]string{{"SITE", "ID", "HOSTS", "FORM"}}
	for _, b := range bindings {
		form := strings.TrimSpace(b.FormPath + " " + strings.Join(b.FormFields, ","))
		rows = append(rows, []string{b.Site, b.ID, strings.Join(b.Hosts.With(b.SSOHosts...).Strings(), ","), form})
	}
	return listing(hosted.Bindings(bindings...).Credentials, rows, "There are no bindings yet. Add one: usher binding add SITE")
}

func runBindingRemove(ctx context.Context, o *opened, args []string) error {
	if err := o.Unbind(ctx, args[0]); err != nil {
		return err
	}
	return done(map[string]string{"site": args[0]}, "Removed the binding. %s and its secrets are still here.", args[0])
}

func workloadAddCommand() *cobra.Command {
	var w access.Workload
	var life time.Duration
	cmd := &cobra.Command{
		Use: "add NAME", Short: "Make a credential for one agent on one device, and print it once", Args: takes,
		Example: "  usher workload add ci --agent bot --device runner --sites forge --expires 720h",
	}
	cmd.Flags().StringVar(&w.Agent, "agent", "", "the `NAME` of the agent that it is for")
	cmd.Flags().StringVar(&w.Device, "device", "", "the `LABEL` of the device on which it works")
	cmd.Flags().StringSliceVar(&w.Sites, "sites", nil, "only these `SITES` of the agent's")
	cmd.Flags().DurationVar(&life, "expires", 0, "how long it lasts, such as 720h; by default until it is revoked")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if w.Name = args[0]; w.Agent == "" || w.Device == "" {
			return usagef("give --agent and --device")
		}
		if cmd.Flags().Changed("expires") {
			w.Expires = time.Now().Add(life).UTC()
		}
		return useOwner(cmd.Context(), false, func(o *opened) (err error) {
			made := hosted.Workloads(&w).Workloads[0]
			if made.Credential, err = o.AddWorkload(cmd.Context(), &w); err != nil {
				return err
			}
			return show(made, func() {
				printf("%s=%s", envPerson, made.Credential)
				say("\nThe credential is not stored and cannot be shown again.")
			})
		})
	}
	return cmd
}

func runWorkloadList(_ context.Context, o *opened, _ []string) error {
	workloads, err := o.Workloads()
	if err != nil {
		return err
	}
	rows := [][]string{{"NAME", "AGENT", "DEVICE", "SITES", "EXPIRES"}}
	for _, w := range workloads {
		rows = append(rows, []string{w.Name, w.Agent, w.Device, strings.Join(w.Sites, ","), moment(w.Expires)})
	}
	return listing(hosted.Workloads(workloads...).Workloads, rows, "There are no workload credentials yet. Add one: usher workload add NAME --agent A --device D")
}

func runWorkloadRemove(ctx context.Context, o *opened, args []string) error {
	if err := o.RemoveWorkload(ctx, args[0]); err != nil {
		return err
	}
	return done(map[string]string{"name": args[0]}, "Removed %s. Its credential no longer works.", args[0])
}
