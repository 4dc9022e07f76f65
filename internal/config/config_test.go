package config

import (
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
)

func load(t *testing.T, text string) (*Config, error) {
	home := t.TempDir()
	t.Setenv("USHER_HOME", home)
	if err := os.WriteFile(filepath.Join(home, "config.yaml"), []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	c, err := Load()
	if c != nil {
		c.Home = ""
	}
	return c, err
}

func TestTheSameSettingsHoweverTheyAreSaved(t *testing.T) {
	clean := "listen: 127.0.0.1:9\nallow_loopback: [3000, 8000-8010]\nheaded: true\npassphrase_command: [pass, show, usher]\n"
	wide, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	want := &Config{Drain: DefaultDrain, Listen: "127.0.0.1:9", AllowLoopback: List{"3000", "8000-8010"}, Headed: true, PassphraseCommand: []string{"pass", "show", "usher"}}
	for _, text := range []string{
		clean, "\uFEFF" + clean, wide, strings.ReplaceAll(clean, "\n", "\r\n"), "---\n# mine\n" + clean,
		strings.Replace(clean, "[3000, 8000-8010]", "3000, 8000-8010", 1),
		strings.Replace(clean, "allow_loopback", "allow-loopback", 1),
	} {
		if got, err := load(t, text); !reflect.DeepEqual(got, want) {
			t.Errorf("%q: %+v, %v", text, got, err)
		}
	}
	for _, text := range []string{"", "# nothing yet\n", "listen:\n", "---\n"} {
		if got, err := load(t, text); !reflect.DeepEqual(got, &Config{Listen: DefaultListen, Drain: DefaultDrain}) {
			t.Errorf("%q: %+v, %v", text, got, err)
		}
	}
}

func TestMistakesNameTheirLine(t *testing.T) {
	for text, want := range map[string]string{
		"headed: true\nlisen: x\n":                   `line 2: unknown field "lisen"`,
		"headed: true\npassphrase_command: pass x\n": "line 2",
		"headed: true\nlisten:\u00a0127.0.0.1:1\n":   "line 2 has a no-break space",
		"headed: [\n":    "line 1",
		"listen: 7717\n": "write HOST:PORT",
	} {
		if _, err := load(t, text); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "\n") {
			t.Errorf("%q: %v", text, err)
		}
	}
}
