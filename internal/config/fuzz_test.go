package config

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// A file is refused by name, or gives settings that a server can use and leaves the environment's alone.
func FuzzLoad(f *testing.F) {
	f.Add("listen: 127.0.0.1:0\nallow-loopback: 3000, 8000-8099\nallow_net: [10.0.0.0/8]\ndrain: 5s\npassphrase_command: [a, b]\n")
	f.Add("\ufeff# nothing\r\n")
	f.Add("tls_cert: &a x\ntls_key: *a\nallow_net: !!str 1\n")
	home := f.TempDir()
	f.Setenv("USHER_HOME", home)
	f.Fuzz(func(t *testing.T, text string) {
		if err := os.WriteFile(filepath.Join(home, "config.yaml"), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		c, err := Load()
		if err != nil {
			if !strings.Contains(err.Error(), "config.yaml") {
				t.Fatalf("%q: %v", text, err)
			}
			return
		}
		if c.Home != home || !strings.Contains(c.Listen, ":") || c.TLSCert != "" && !filepath.IsAbs(c.TLSCert) ||
			c.Drain != DefaultDrain && !strings.ContainsAny(text, `d\`) || strings.ContainsAny(strings.Join(c.AllowNet, ""), ", ") {
			t.Fatalf("%q gives %+v", text, c)
		}
	})
}
