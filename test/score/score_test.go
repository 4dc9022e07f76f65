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
	result, err := score(harness.Binary(t), folder)
	if err != nil {
		t.Fatal(err)
	}
	for _, c := range [][2]string{
		{loginFields, "75.0% (3/4)"},
		{pageFields, "75.0% (3/4)"},
		{kinds, "66.7% (2/3)"},
		{firstKinds, "66.7% (2/3)"},
		{submits, "66.7% (2/3)"},
	} {
		if got := [2]string{c[0], result.cell(c[0])}; got != c {
			t.Errorf("got %q, want %q", got, c)
		}
	}
}
