package cli

import (
	"bytes"
	"context"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"usher/internal/access"
	"usher/internal/browser"
	"usher/internal/config"
	"usher/internal/demo"
	"usher/internal/mail/mailtest"
	"usher/internal/owner"
	"usher/internal/server"
	"usher/internal/vault"
	"usher/internal/vault/local"
)

func init() {
	root.AddCommand(&cobra.Command{
		Use:   "demo",
		Short: "Watch an agent sign up, sign in and use an API key on a built-in site",
		Long:  "Watch an agent sign up, sign in and use an API key on a built-in site.\n\nIt needs no account, configuration or network, and leaves your vault alone.",
		Args:  takes,
		RunE:  func(cmd *cobra.Command, _ []string) error { return runDemo(cmd.Context()) },
	})
}

// demoCall is one thing that the demo's agent asks for, and all that it gets.
type demoCall struct {
	Story    string         `json:"story"`
	Tool     string         `json:"tool"`
	Args     string         `json:"args"`
	Want     string         `json:"-"`
	Received jsontext.Value `json:"received"`
}

func demoStory(site *demo.Site) []demoCall {
	return []demoCall{
		{Story: "The agent has been granted one site, which has no account yet.", Tool: "list_sites", Args: `{}`, Want: "notes"},
		{
			Story: "usher makes up a password, signs up, follows the confirmation mail and signs in, in a browser of its own.",
			Tool:  "begin_credential_registration", Args: `{"site_id":"notes"}`, Want: "registered",
		},
		{Story: "From now on the agent only names the site.", Tool: "request_fill", Args: `{"binding_id":"notes"}`, Want: "filled"},
		{Story: "Its own browser is signed in.", Tool: "browser_navigate", Args: fmt.Sprintf(`{"url":%q}`, site.URL), Want: "Signed in as"},
		{Story: "usher has the site make an API key, and seals it.", Tool: "begin_credential_capture", Args: `{"site_id":"notes-key"}`, Want: "captured"},
		{Story: "The agent calls the API with a key that it never holds.", Tool: "http_request", Args: `{"site_id":"notes-key","url":"/api/me"}`, Want: "You are"},
	}
}

func runDemo(ctx context.Context) error {
	if _, err := browser.Find(); err != nil {
		return err
	}
	home, err := os.MkdirTemp("", "usher-demo-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(home)
	mailbox, err := mailtest.Start()
	if err != nil {
		return err
	}
	defer mailbox.Close()
	site, err := demo.Start(mailbox.Send)
	if err != nil {
		return err
	}
	defer site.Close()
	v, err := vault.Ephemeral(ctx)
	if err != nil {
		return err
	}
	a, err := access.New(v, local.New(v), access.Options{Unattended: true})
	if err != nil {
		return err
	}
	defer a.Close()
	token, err := setUpDemo(ctx, owner.New(a, a.CatchUp), site, mailbox, home)
	if err != nil {
		return err
	}
	running, err := server.Start(server.Options{Config: &config.Config{Home: home, Listen: "127.0.0.1:0", Unattended: true}, Access: a})
	if err != nil {
		return err
	}
	defer running.Close()
	return tellDemo(ctx, site, running.URL, token)
}

// setUpDemo does the owner's part, and returns the agent's token.
func setUpDemo(ctx context.Context, o *owner.Owner, site *demo.Site, mailbox *mailtest.Server, home string) (string, error) {
	file := filepath.Join(home, "notes.yaml")
	if err := os.WriteFile(file, []byte(site.Policy()), 0o600); err != nil {
		return "", err
	}
	sites, err := loadSites(file)
	if err != nil {
		return "", err
	}
	if _, err := o.Apply(ctx, sites); err != nil {
		return "", err
	}
	if err := o.SetMailbox(ctx, mailbox.Account()); err != nil {
		return "", err
	}
	_, token, err := o.AddAgent(ctx, owner.NewAgent{Name: "bot", Sites: []string{sites[0].ID}})
	return token, err
}

func tellDemo(ctx context.Context, site *demo.Site, address, token string) error {
	var everything []byte
	for i, call := range demoStory(site) {
		var err error
		if call.Received, err = callTool(ctx, address, token, call.Tool, call.Args); err != nil {
			return err
		}
		everything = append(everything, call.Received...)
		if err := show(call, func() {
			printf("%d. %s\n   > %s %s\n   < %s\n", i+1, call.Story, call.Tool, call.Args, call.Received)
		}); err != nil {
			return err
		}
		if !bytes.Contains(call.Received, []byte(call.Want)) {
			if verdict, why := checkChromium(ctx, &config.Config{}); verdict == broken {
				return errors.New(why)
			}
			return fmt.Errorf("%s did not work; `usher doctor` checks this machine", call.Tool)
		}
	}
	if slices.ContainsFunc(site.Secrets(), func(s string) bool { return bytes.Contains(everything, []byte(s)) }) {
		return errors.New("a secret reached the agent; please report this")
	}
	say("That is all that the agent received. The password, the session's cookie and the key are in none of it.\n" +
		"Next: usher site add ID --url LOGIN_URL --username NAME")
	return nil
}

func callTool(ctx context.Context, address, token, tool, args string) (result jsontext.Value, err error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, address+"/v1/tools/"+tool, strings.NewReader(args))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Authorization", "Bearer "+token)
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil {
		return nil, err
	}
	return result, json.Unmarshal(body, &result)
}
