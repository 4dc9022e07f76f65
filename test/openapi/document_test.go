// Package openapi holds docs/openapi.json to the binary: to what it prints, to the routes that it has and to their answers.
package openapi

import (
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"usher/test/harness"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func read(t *testing.T, path string) []byte {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(harness.Root(t), path))
	check(t, err)
	return text
}

func TestTheFileIsCurrentAndValid(t *testing.T) {
	printed := harness.Bare(t).Run("openapi")
	if printed != string(read(t, "docs/openapi.json")) {
		t.Fatal("docs/openapi.json is out of date; run: go run ./cmd/usher openapi > docs/openapi.json")
	}
	harness.Node(t, "test/openapi/validate.mjs", nil, nil)
}

// The tools and the hosted vault are described from the tables that serve them. The
// other routes are found in the source, since a ServeMux cannot list its own.
func TestEveryRouteIsDescribed(t *testing.T) {
	all := slices.Collect(maps.Keys(loadDocument(t).operations))
	for source, pattern := range map[string]string{
		"internal/server": `"(GET|POST|PUT|PATCH|DELETE) (/[^"]+)"`,
		"internal/bus":    `"(GET|POST|PUT|PATCH|DELETE) (/[^"]+)"`,
		"internal/audio":  `handle\("(\w+)", "(\w+)"`,
	} {
		files, err := filepath.Glob(filepath.Join(harness.Root(t), source, "*.go"))
		check(t, err)
		found := 0
		for _, file := range files {
			if name := filepath.Base(file); strings.HasSuffix(name, "_test.go") || strings.HasPrefix(name, "openapi") {
				continue
			}
			for _, m := range regexp.MustCompile(pattern).FindAllStringSubmatch(string(read(t, filepath.Join(source, filepath.Base(file)))), -1) {
				found++
				method, path := m[1], strings.NewReplacer("/tools/{name}", "/tools/list_sites", "{rest...}", "json/version").Replace(m[2])
				if !slices.ContainsFunc(all, func(route string) bool { return strings.HasPrefix(route, method+" ") && strings.HasSuffix(route, path) }) {
					t.Errorf("%s serves %s %s, which is not described", file, method, m[2])
				}
			}
		}
		if found == 0 {
			t.Errorf("found no route in %s", source)
		}
	}
}
