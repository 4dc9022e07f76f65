package cli

import (
	"context"
	"crypto/ed25519"
	"encoding/base64"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/spf13/cobra"

	"usher/internal/config"
	api "usher/internal/hostedapi"
	"usher/internal/vault/hosted"
)

type pairing struct {
	label, person, agent, key string
}

func init() {
	var p pairing
	cmd := &cobra.Command{
		Use:   "pair URL",
		Short: "Pair this machine with a hosted vault, and print its credentials once",
		Long: `Pair this machine with a hosted vault, and print its credentials once, as the
environment of "usher serve --vault URL".

It asks for your password there, or reads it from stdin. With --agent it prints a
workload credential, which lasts until it is revoked, in place of your 8-hour token.`,
		Example: "  usher pair https://usher.example.com --as ada --agent bot > bridge.env",
		Args:    takes,
		RunE:    func(cmd *cobra.Command, args []string) error { return p.run(cmd.Context(), args[0]) },
	}
	cmd.Flags().StringVar(&p.person, "as", "", "your `NAME` on that server; without it, "+envPerson+" says who you are")
	cmd.Flags().StringVar(&p.label, "label", "", "the device's `LABEL` (default: the host name)")
	cmd.Flags().StringVar(&p.agent, "agent", "", "make a workload credential for the agent with this `NAME`")
	cmd.Flags().StringVar(&p.key, "public-key", "", "the `KEY` to pin to the label (default: device.pub under USHER_HOME)")
	root.AddCommand(cmd)
}

func (p pairing) run(ctx context.Context, address string) error {
	client, err := hosted.NewClient(address)
	if err != nil {
		return usageError{err}
	}
	me := &hosted.Person{Client: client}
	if p.person == "" {
		token := credential(envPerson)
		if token == nil {
			return usagef("say who you are with --as NAME, or set %s", envPerson)
		}
		if me.Token, err = token(); err != nil {
			return err
		}
	}
	if err := p.complete(); err != nil {
		return err
	}
	if me.Password, err = readSecret(ctx, "Your password at "+client.URL+": "); err != nil {
		return err
	}
	var result struct {
		api.Paired
		PersonToken string `json:"person_token,omitzero"`
		AgentID     string `json:"agent_id,omitzero"`
	}
	if p.person != "" {
		if result.PersonToken, err = me.Login(ctx, p.person); err != nil {
			return err
		}
	}
	if result.Paired, err = me.Pair(ctx, api.Pairing{Label: p.label, PublicKeyPin: p.key, BridgeVersion: api.Version, Platform: runtime.GOOS}); err != nil {
		return err
	}
	if p.agent != "" {
		w, failed := me.AddWorkload(ctx, api.Workload{Name: "pair-" + result.DeviceID, Agent: p.agent, Device: result.DeviceID})
		// The device is paired by now, so its credential is shown in any case.
		if result.PersonToken, result.AgentID = w.Credential, w.Agent; failed != nil {
			err = fmt.Errorf("the device is paired, but has no workload credential: %w", failed)
		}
	}
	return errors.Join(err, show(result, func() {
		for _, line := range [][2]string{{envDevice, result.Credential}, {envPerson, result.PersonToken}, {envAgentID, result.AgentID}} {
			if line[1] != "" {
				printf("%s=%s", line[0], line[1])
			}
		}
		say("Paired as %s. The credentials are not stored and cannot be shown again.", result.Label)
	}))
}

// complete fills in the label and the key. No route asks for a signature, so the key's private half is not kept.
func (p *pairing) complete() (err error) {
	if p.label == "" {
		if p.label, err = os.Hostname(); err != nil {
			return usagef("give the device a --label")
		}
	}
	if p.key != "" {
		return nil
	}
	home, err := config.Home()
	if err != nil {
		return err
	}
	path := filepath.Join(home, "device.pub")
	stored, err := os.ReadFile(path)
	if p.key = strings.TrimSpace(string(stored)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	public, _, _ := ed25519.GenerateKey(nil) // never fails
	p.key = base64.StdEncoding.EncodeToString(public)
	if err := os.MkdirAll(home, 0o700); err != nil {
		return err
	}
	return os.WriteFile(path, []byte(p.key+"\n"), 0o600)
}
