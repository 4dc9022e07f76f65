// Command mutate shows that the tests hold the guards. For each entry of the
// tables beside it, it makes one edit in a scratch copy of the repository and
// runs one test, which must pass without the edit and fail with it.
//
// Run it from the repository's top, through scripts/mutate.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := run(ctx, strings.Join(os.Args[1:], " "))
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "mutate:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, pattern string) error {
	wanted, err := regexp.Compile(pattern)
	if err != nil {
		return err
	}
	all, err := readTables(".")
	if err != nil {
		return err
	}
	if all = slices.DeleteFunc(all, func(m *mutation) bool { return !wanted.MatchString(m.title) }); len(all) == 0 {
		return fmt.Errorf("no mutation matches %q", pattern)
	}
	for _, m := range all {
		if _, _, err := m.edit("."); err != nil {
			return err
		}
	}
	dir, err := os.MkdirTemp("", "usher-mutate-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	if err := copyTree(ctx, dir); err != nil {
		return err
	}
	if err := checkGreen(ctx, dir, all); err != nil {
		return err
	}
	survivors := 0
	for _, m := range all {
		verdict := "red"
		if err := m.try(ctx, dir); err != nil {
			verdict = "NOT CAUGHT: " + err.Error()
			survivors++
		}
		if ctx.Err() != nil {
			return ctx.Err()
		}
		fmt.Printf("%-72s %s %s\n", m.title, m.test, verdict)
	}
	if survivors > 0 {
		return fmt.Errorf("%d of %d mutations were not caught", survivors, len(all))
	}
	fmt.Printf("all %d mutations were caught\n", len(all))
	return nil
}

// copyTree copies the working tree, less what git ignores, and links the installed tools.
func copyTree(ctx context.Context, to string) error {
	names, err := exec.CommandContext(ctx, "git", "ls-files", "-z", "--cached", "--others", "--exclude-standard").Output()
	if err != nil {
		return fmt.Errorf("git ls-files: %w", err)
	}
	for name := range strings.SplitSeq(string(names), "\x00") {
		info, err := os.Lstat(name)
		if err != nil || !info.Mode().IsRegular() {
			continue // deleted, but not yet committed
		}
		data, err := os.ReadFile(name)
		path := filepath.Join(to, name)
		if err := errors.Join(err, os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, data, info.Mode())); err != nil {
			return err
		}
	}
	for _, name := range []string{"node_modules", ".tools"} {
		path, err := filepath.Abs(name)
		if err := errors.Join(err, os.Symlink(path, filepath.Join(to, name))); err != nil {
			return err
		}
	}
	return nil
}

func goTest(ctx context.Context, dir, pkg string, tests ...string) string {
	patterns := make([]string, len(tests))
	for i, test := range tests {
		patterns[i] = "^" + strings.ReplaceAll(regexp.QuoteMeta(test), "/", "$/^") + "$"
	}
	cmd := exec.CommandContext(ctx, "go", "test", "-count=1", "-vet=off", "-v", "-run", strings.Join(patterns, "|"), pkg)
	cmd.Dir = dir
	out, _ := cmd.CombinedOutput() // the output has each test's verdict
	return string(out)
}

// checkGreen runs the tests unmutated: one that is missing or already fails shows nothing.
func checkGreen(ctx context.Context, dir string, all []*mutation) error {
	byPackage := map[string][]string{}
	for _, m := range all {
		byPackage[m.pkg] = append(byPackage[m.pkg], m.test)
	}
	for pkg, tests := range byPackage {
		out := goTest(ctx, dir, pkg, tests...)
		for _, test := range tests {
			if !strings.Contains(out, "--- PASS: "+test+" (") {
				return fmt.Errorf("%s %s does not pass even without a mutation:\n%s", pkg, test, tail(out))
			}
		}
	}
	return nil
}

func (m *mutation) try(ctx context.Context, dir string) (err error) {
	original, mutated, err := m.edit(dir)
	if err != nil {
		return err
	}
	path := filepath.Join(dir, m.file)
	if err := os.WriteFile(path, mutated, 0o600); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.WriteFile(path, original, 0o600)) }()
	switch out := goTest(ctx, dir, m.pkg, m.test); {
	case strings.Contains(out, "--- PASS: "+m.test+" ("):
		return errors.New("the test still passes")
	case strings.Contains(out, "--- FAIL: "+m.test+" (") && !strings.Contains(out, "building usher:"):
		return nil
	default:
		return fmt.Errorf("the test did not run:\n%s", tail(out))
	}
}

func tail(text string) string { return text[max(0, len(text)-2000):] }
