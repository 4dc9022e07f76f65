//go:build stress && linux

package stress

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"usher/internal/secret"
	"usher/internal/site"
	"usher/internal/store"
	"usher/internal/vault"
	"usher/test/harness"
)

// contents is what a vault holds: each site's policy under "ID", each secret
// under "ID/SLOT", and each row of the audit log under "audit/N".
type contents map[string]string

// open reads a whole vault, or returns nil if the passphrase is not its own.
func open(t testing.TB, home, passphrase string) contents {
	t.Helper()
	v, err := vault.Open(t.Context(), home)
	check(t, err)
	defer v.Close()
	check(t, v.DB.Check())
	if err = v.Unlock(secret.New([]byte(passphrase))); errors.Is(err, vault.ErrPassphrase) {
		return nil
	}
	check(t, err)
	entries, err := v.Sites(v.DB, v.Person())
	check(t, err)
	all := contents{}
	for _, e := range entries {
		all[e.Site.ID] = e.Site.LoginURL + " " + e.Site.Username
		slots, err := vault.Slots(v.DB, e)
		check(t, err)
		for _, slot := range slots {
			value, err := v.Secret(v.DB, e, slot)
			check(t, err)
			value.Use(func(plain []byte) { all[e.Site.ID+"/"+slot] = string(plain) })
		}
		for _, kind := range []vault.BlobKind{vault.Session, vault.Status} {
			_, err := v.Get(v.DB, vault.BlobRow(e, kind, ""))
			check(t, err)
		}
	}
	events, err := v.DB.Events(v.Person(), store.Filter{Limit: 1 << 30})
	check(t, err)
	for _, e := range events {
		all[fmt.Sprint("audit/", e.ID)] = fmt.Sprint(e.Action, " ", e.Site, " ", e.Outcome)
	}
	return all
}

// reread opens the vault again, and fails the test unless it holds all that it did.
func (c *contents) reread(t testing.TB, u *harness.Usher) {
	t.Helper()
	c.become(t, open(t, u.Home, harness.Passphrase))
}

func (c *contents) become(t testing.TB, now contents) {
	t.Helper()
	if now == nil {
		t.Fatal("the vault does not open")
	}
	for key, was := range *c {
		if id, pending := strings.CutSuffix(key, "/"+vault.SlotPending); pending && now.password(id) == was {
			continue
		}
		if now[key] != was {
			t.Fatalf("%s was %q and is %q", key, was, now[key])
		}
	}
	*c = now
}

// password is the one that usher would sign in with.
func (c contents) password(id string) string {
	if password, ok := c[id+"/"+site.SlotPassword]; ok {
		return password
	}
	return c[id+"/"+vault.SlotPending]
}

// export is a password manager's file of new sites.
type export struct {
	path      string
	passwords map[string]string // by id
}

func newExport(u *harness.Usher, name string, sites int) export {
	e, rows := export{passwords: map[string]string{}}, "name,url,username,password\n"
	for i := range sites {
		id := fmt.Sprintf("%s-%d", name, i)
		e.passwords[id] = "password of " + id
		rows += fmt.Sprintf("%s,https://%[1]s.example/login,ada,%s\n", id, e.passwords[id])
	}
	e.path = u.File("export.csv", rows)
	return e
}

// in reports whether the export is in the vault, and fails the test if only some of it is.
func (e export) in(t testing.TB, c contents) bool {
	t.Helper()
	sites, passwords := 0, 0
	for id, password := range e.passwords {
		if c[id] != "" {
			sites++
		}
		if c.password(id) == password {
			passwords++
		}
	}
	if sites != passwords || sites != 0 && sites != len(e.passwords) {
		t.Fatalf("of %d sites, %d were imported, and %d passwords", len(e.passwords), sites, passwords)
	}
	return sites > 0
}
