package cli

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
	"golang.org/x/text/encoding/unicode"

	"usher/internal/seal"
	"usher/internal/secret"
	"usher/internal/vault"
)

const testPassphrase = "open sesame"

func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){"usher": func() { os.Exit(Main()) }})
}

func cheapVault(home string) error {
	return vault.Init(context.Background(), home, secret.New([]byte(testPassphrase)), seal.Cheap)
}

// Each script starts with an empty vault, whose passphrase is in $WORK/passphrase.
func TestScripts(t *testing.T) {
	testscript.Run(t, testscript.Params{
		Dir:                 "testdata/script",
		RequireExplicitExec: true,
		Setup: func(env *testscript.Env) error {
			home, file := filepath.Join(env.WorkDir, "home"), filepath.Join(env.WorkDir, "passphrase")
			env.Setenv("USHER_HOME", home)
			env.Setenv("USHER_PASSPHRASE_FILE", file)
			env.Setenv("ESC", "\x1b")
			for _, name := range []string{"USHER_CHROME", "USHER_NO_SANDBOX"} {
				env.Setenv(name, os.Getenv(name))
			}
			return errors.Join(cheapVault(home), os.WriteFile(file, []byte(testPassphrase+"\n"), 0o600))
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){"fails": fails, "utf16": writeUTF16},
	})
}

// fails is "fails CODE TEXT ARGS...": usher exits with CODE, and prints only one line, on stderr, that holds TEXT.
func fails(ts *testscript.TestScript, _ bool, args []string) {
	err := ts.Exec("usher", args[2:]...)
	exit, ok := errors.AsType[*exec.ExitError](err)
	if !ok || strconv.Itoa(exit.ExitCode()) != args[0] {
		ts.Fatalf("want exit %s, got %v", args[0], err)
	}
	if said := ts.ReadFile("stderr"); ts.ReadFile("stdout") != "" || strings.Count(said, "\n") != 1 || !strings.Contains(said, args[1]) {
		ts.Fatalf("want one line on stderr with %q", args[1])
	}
}

// writeUTF16 is "utf16 FILE LINE".
func writeUTF16(ts *testscript.TestScript, _ bool, args []string) {
	wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().Bytes([]byte(args[1] + "\r\n"))
	ts.Check(err)
	ts.Check(os.WriteFile(ts.MkAbs(args[0]), wide, 0o600))
}
