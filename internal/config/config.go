// Package config finds usher's home directory and reads config.yaml in it.
//
// Call [Load], then let command-line flags override the fields. The file holds
// no policy and no secret: those are sealed in the vault.
package config

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"time"

	"github.com/goccy/go-yaml"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// DefaultListen is where the server listens unless it is told otherwise.
const DefaultListen = "127.0.0.1:7717"

// DefaultDrain fits within the 30 seconds that Kubernetes gives a pod to stop.
const DefaultDrain = 20 * time.Second

// Config is config.yaml. Its keys are the flags of `usher serve`, with _ for -.
type Config struct {
	Home string `yaml:"-"`
	// Database is USHER_DB, a PostgreSQL URL. It may hold a password, so it is never printed.
	Database string `yaml:"-"`
	// Peer is USHER_PEER, the HOST:PORT at which other replicas reach this one.
	Peer string `yaml:"-"`

	Listen        string `yaml:"listen"`
	PublicURL     string `yaml:"public_url"`
	Headed        bool   `yaml:"headed"`
	AllowLoopback List   `yaml:"allow_loopback"`
	AllowNet      List   `yaml:"allow_net"`
	Unattended    bool   `yaml:"unattended"`
	Voice         bool   `yaml:"voice"`

	// Vault is the URL of a hosted vault, which makes this server a bridge to it.
	Vault      string `yaml:"vault"`
	VaultSites string `yaml:"vault_sites"`

	// ApprovalWebhook is a URL that is told of each request that waits for a person.
	ApprovalWebhook string `yaml:"approval_webhook"`

	TLSCert       string        `yaml:"tls_cert"`
	TLSKey        string        `yaml:"tls_key"`
	TrustedProxy  List          `yaml:"trusted_proxy"`
	AllowHTTPFrom List          `yaml:"allow_http_from"`
	MetricsFrom   List          `yaml:"metrics_from"`
	LogFormat     string        `yaml:"log_format"`
	Drain         time.Duration `yaml:"drain"`

	OIDCIssuer     string `yaml:"oidc_issuer"`
	OIDCClientID   string `yaml:"oidc_client_id"`
	OIDCSecretFile string `yaml:"oidc_secret_file"`

	// PassphraseCommand is the argv of a program that prints the vault's passphrase.
	PassphraseCommand []string `yaml:"passphrase_command"`
}

// List is a YAML list, or one value with commas, as a flag would take it.
type List []string

// UnmarshalYAML accepts both forms, with numbers or strings.
func (l *List) UnmarshalYAML(decode func(any) error) error {
	var items []string
	if decode(&items) != nil {
		items = make([]string, 1)
		if err := decode(&items[0]); err != nil {
			return err
		}
	}
	*l = Split(items)
	return nil
}

// Split parts items at commas and spaces, and drops the empty ones.
func Split(items []string) []string {
	return strings.Fields(strings.ReplaceAll(strings.Join(items, " "), ",", " "))
}

// Load reads config.yaml under USHER_HOME. A missing file gives the defaults.
func Load() (*Config, error) {
	home, err := Home()
	if err != nil {
		return nil, err
	}
	c := &Config{Drain: DefaultDrain}
	path := filepath.Join(home, "config.yaml")
	if err := c.read(path); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	c.Home, c.Database, c.Peer = home, os.Getenv("USHER_DB"), os.Getenv("USHER_PEER")

	for _, file := range []*string{&c.TLSCert, &c.TLSKey, &c.OIDCSecretFile} {
		if *file != "" && !filepath.IsAbs(*file) {
			*file = filepath.Join(home, *file)
		}
	}
	if c.Listen == "" {
		c.Listen = DefaultListen
	}
	if _, _, err := net.SplitHostPort(c.Listen); err != nil {
		return nil, fmt.Errorf("%s: listen is %q; write HOST:PORT, such as %s", path, c.Listen, DefaultListen)
	}
	return c, nil
}

// dashedKey finds a key that is spelled as its flag is.
var dashedKey = regexp.MustCompile(`(?m)^[a-z]+(-[a-z]+)+:`)

func (c *Config) read(path string) error {
	raw, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return errors.Unwrap(err)
	}
	raw, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), raw)
	if err != nil {
		return err
	}
	raw = bytes.ReplaceAll(raw, []byte("\r\n"), []byte("\n"))
	raw = dashedKey.ReplaceAllFunc(raw, func(key []byte) []byte { return bytes.ReplaceAll(key, []byte("-"), []byte("_")) })
	defaults := *c
	err = c.decode(raw)
	var bad yaml.Error
	switch {
	case errors.Is(err, io.EOF):
		*c = defaults // the decoder zeroes what it finds nothing for
		return nil
	case err != nil && bytes.ContainsRune(raw, '\u00a0'):
		line := bytes.Count(raw[:bytes.IndexRune(raw, '\u00a0')], []byte("\n")) + 1
		return fmt.Errorf("line %d has a no-break space, as text from a web page may; type a plain one", line)
	case errors.As(err, &bad) && bad.GetToken() != nil:
		return fmt.Errorf("line %d: %s; the keys are listen and the other flags of `usher serve`, with _ for -, approval_webhook and passphrase_command (a list)",
			bad.GetToken().Position.Line, bad.GetMessage())
	}
	return err
}

// decode outlives the library's panics, as on a list that is given a tagged value.
func (c *Config) decode(raw []byte) (err error) {
	defer func() {
		if recover() != nil {
			err = errors.New("this YAML cannot be read; write plain values and lists, without ! tags")
		}
	}()
	return yaml.NewDecoder(bytes.NewReader(raw), yaml.Strict()).Decode(c)
}

// Home returns USHER_HOME as an absolute path, or usher's folder in the user's data directory.
func Home() (string, error) {
	if home := os.Getenv("USHER_HOME"); home != "" {
		return filepath.Abs(home)
	}
	var data string
	var err error
	switch xdg := os.Getenv("XDG_DATA_HOME"); {
	case runtime.GOOS == "darwin" || runtime.GOOS == "windows":
		data, err = os.UserConfigDir()
	case filepath.IsAbs(xdg):
		data = xdg
	default:
		data, err = os.UserHomeDir()
		data = filepath.Join(data, ".local", "share")
	}
	if err != nil {
		return "", fmt.Errorf("cannot find your data directory (%w); set USHER_HOME", err)
	}
	return filepath.Join(data, "usher"), nil
}

// FilesDir is the folder through which an agent's uploads and downloads move.
// It is named by the agent's id, so a later agent of the same name starts empty.
func (c *Config) FilesDir(agentID string) string { return filepath.Join(c.Home, "files", agentID) }
