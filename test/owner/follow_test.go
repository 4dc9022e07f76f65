package owner

import (
	"bufio"
	"context"
	"strings"
	"testing"

	"usher/test/harness"
)

func TestAuditFollows(t *testing.T) {
	u := harness.New(t)
	u.AddAgent("first")
	ctx, cancel := context.WithTimeout(t.Context(), harness.Patience)
	follow := u.Command(ctx, "audit", "--follow", "--csv")
	stdout, err := follow.StdoutPipe()
	if err == nil {
		err = harness.Start(follow)
	}
	if err != nil {
		t.Fatal(err)
	}
	defer func() { cancel(); _ = follow.Wait() }()
	lines := bufio.NewScanner(stdout)
	for _, want := range []string{"id,time,", "first", "second"} {
		if want == "second" {
			u.AddAgent(want)
		}
		if !lines.Scan() || !strings.Contains(lines.Text(), want) {
			t.Fatalf("got %q, want %q", lines.Text(), want)
		}
	}
}
