package local_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"usher/internal/seal"
	"usher/internal/secret"
	"usher/internal/site"
	"usher/internal/store"
	"usher/internal/vault"
	"usher/internal/vault/local"
	"usher/internal/vault/vaulttest"
)

func subject(t *testing.T, v *vault.Vault, err error) vaulttest.Subject {
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = v.Close() })
	return vaulttest.Subject{Vault: v, Backend: local.New(v), Events: func() ([]store.Event, error) { return v.DB.Events(v.Person(), store.Filter{}) }}
}

func inMemory(t *testing.T) vaulttest.Subject {
	v, err := vault.Ephemeral(t.Context())
	return subject(t, v, err)
}

func TestInMemory(t *testing.T) { vaulttest.Run(t, inMemory) }

func TestOnDisk(t *testing.T) {
	vaulttest.Run(t, func(t *testing.T) vaulttest.Subject {
		v, err := vault.Open(t.Context(), t.TempDir())
		if err == nil {
			err = v.Create(t.Context(), secret.New([]byte("p")), seal.Cheap)
		}
		return subject(t, v, err)
	})
}

func run(t *testing.T, stdin string, argv ...string) {
	t.Helper()
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Stdin = strings.NewReader(stdin)
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v: %v\n%s", argv, err, out)
	}
}

// checkManager changes the password in a real manager, and reads each value through a command slot.
func checkManager(t *testing.T, set func(password string), read ...string) {
	s := inMemory(t)
	e := &vault.Entry{Person: s.Vault.Person(), Site: site.Site{ID: "forge", Secrets: map[string]site.Source{"password": {Command: read}}}}
	if _, err := s.Backend.Secret(t.Context(), vault.Use{Entry: e}, "password"); err == nil || !strings.Contains(err.Error(), read[0]+" failed") {
		t.Errorf("before there is an entry: %v", err)
	}
	for _, password := range []string{` $HOME; "é" `, "changed"} {
		set(password)
		if got, err := s.Backend.Secret(t.Context(), vault.Use{Entry: e}, "password"); err != nil || !got.Equal(secret.New([]byte(password))) {
			t.Errorf("did not read %q: %v", password, err)
		}
	}
	if stored, err := vault.Slots(s.Vault.DB, e); len(stored) > 0 || err != nil {
		t.Errorf("stored %v, %v", stored, err)
	}
}

func TestPass(t *testing.T) {
	// gpg-agent's socket needs a short path.
	dir, err := os.MkdirTemp("/tmp", "gpg")
	if err != nil {
		t.Fatal(err)
	}
	t.Setenv("GNUPGHOME", dir)
	t.Setenv("PASSWORD_STORE_DIR", t.TempDir())
	t.Cleanup(func() {
		run(t, "", "gpgconf", "--homedir", dir, "--kill", "gpg-agent")
		_ = os.RemoveAll(dir)
	})
	run(t, "", "gpg", "--batch", "--passphrase", "", "--quick-generate-key", "test@example.invalid", "future-default", "default", "never")
	run(t, "", "pass", "init", "test@example.invalid")
	checkManager(t, func(password string) {
		run(t, password+"\nlogin: ada\n", "pass", "insert", "--multiline", "--force", "web/forge")
	}, "pass", "show", "web/forge")
}

func TestKeePassXC(t *testing.T) {
	dir := t.TempDir()
	t.Setenv("XDG_CONFIG_HOME", dir)
	t.Setenv("XDG_CACHE_HOME", dir)
	t.Setenv("LC_ALL", "C.UTF-8")
	db, key := filepath.Join(dir, "db.kdbx"), filepath.Join(dir, "key")
	run(t, "", "keepassxc-cli", "db-create", "--quiet", "--decryption-time", "100", "--set-key-file", key, db)
	verb := "add"
	checkManager(t, func(password string) {
		run(t, password+"\n", "keepassxc-cli", verb, "--quiet", "--no-password", "--key-file", key, "--password-prompt", db, "forge")
		verb = "edit"
	}, "keepassxc-cli", "show", "--quiet", "--no-password", "--key-file", key, "--attributes", "Password", db, "forge")
}
