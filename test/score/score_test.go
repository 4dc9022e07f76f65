package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"usher/test/harness"
)

func TestScore(t *testing.T) {
	const login = `<form><input type=hidden><input name=u data-manual-scoring="username OR emailAddress">
		<input type=password DATA-MANUAL-SCORING='password'><button data-manual-submit><b>Log in</b></button></form>`
	if stripped := strings.ToLower(string(stripLabels([]byte(login)))); strings.Contains(stripped, "manual") || strings.Contains(stripped, "address") {
		t.Errorf("labels are left in %s", stripped)
	}
	if heldOut("alpha_login") || heldOut("alpha_signup") || !heldOut("eta_login") || !heldOut("eta_change-password") {
		t.Fatal("the split has moved")
	}
	folder := t.TempDir()
	for name, page := range map[string]string{
		"alpha_login":  login,
		"alpha_signup": login, // named wrongly, so a miss
		"eta_login": `<form><input name=company data-manual-scoring=username><input name=username>
			<input type=password data-manual-scoring=password><button>Log in</button></form><p><a data-manual-submit>Other</a>`,
	} {
		if err := os.WriteFile(filepath.Join(folder, name+".html"), []byte(page), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	tuning, held, err := score(harness.Binary(t), folder, true)
	if err != nil {
		t.Fatal(err)
	}
	for _, c := range [][3]string{
		{loginFields, "100.0% (2/2)", "50.0% (1/2)"},
		{kinds, "50.0% (1/2)", "100.0% (1/1)"},
		{submits, "100.0% (2/2)", "0.0% (0/1)"},
	} {
		if got := [3]string{c[0], tuning.cell(c[0]), held.cell(c[0])}; got != c {
			t.Errorf("got %q, want %q", got, c)
		}
	}
}
