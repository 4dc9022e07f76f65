package cli

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"time"

	"github.com/spf13/cobra"

	"usher/internal/detect"
	"usher/internal/egress"
	"usher/internal/site"
)

const detectLimit = time.Minute

var hasScheme = regexp.MustCompile(`^[a-zA-Z][a-zA-Z0-9+.-]+://`)

func init() {
	root.AddCommand(&cobra.Command{
		Use:   "detect FILE_OR_URL...",
		Short: "Show the login and sign-up forms that usher sees in pages",
		Long: `Show the login and sign-up forms that usher sees in pages. Nothing is typed or pressed.
A file is read with scripts off and no network.`,
		Example: "  usher detect https://git.example.com/user/login saved.html",
		Args:    takes,
		RunE:    runDetect,
	})
}

// detection is one input's result. An input that fails keeps its line, so that
// lines and inputs stay in step.
type detection struct {
	Input string        `json:"input"`
	Forms []detect.Form `json:"forms"`
	Error string        `json:"error,omitempty"`
}

func runDetect(cmd *cobra.Command, inputs []string) error {
	reader, err := detect.Open(cmd.Context())
	if err != nil {
		return err
	}
	defer reader.Close()
	var failures []error
	for _, input := range inputs {
		forms, err := detectOne(cmd.Context(), reader, input)
		if cmd.Context().Err() != nil {
			return cmd.Context().Err()
		}
		result := detection{Input: input, Forms: append([]detect.Form{}, forms...)}
		if err != nil {
			result.Error = oneLine(err)
			failures = append(failures, fmt.Errorf("%s: %w", input, err))
		}
		if err := show(result, result.print); err != nil {
			return err
		}
	}
	if len(failures) == 0 {
		return nil
	}
	for _, failure := range failures[:len(failures)-1] {
		say("usher: %s", oneLine(failure))
	}
	return failures[len(failures)-1]
}

func detectOne(ctx context.Context, reader *detect.Reader, input string) ([]detect.Form, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, detectLimit, errors.New("no answer within a minute"))
	defer cancel()
	if !hasScheme.MatchString(input) {
		return reader.File(ctx, input)
	}
	address, err := site.ParseURL(input)
	if err != nil {
		return nil, err
	}
	upstream, err := egress.UpstreamFromEnvironment()
	if err != nil {
		return nil, err
	}
	return reader.URL(ctx, egress.New(egress.Config{Upstream: upstream}), address)
}

func (d detection) print() {
	if d.Error != "" {
		return
	}
	printf("%s", d.Input)
	if len(d.Forms) == 0 {
		printf("  no form that takes a credential")
	}
	for _, form := range d.Forms {
		if form.Frame != "" {
			form.Kind += ", in the frame " + form.Frame
		}
		printf("  %s", form.Kind)
		for _, field := range form.Fields {
			printf("    %-12s  input %d %q", field.Role, field.Index, field.Name)
		}
		if form.Submit != nil {
			printf("    %-12s  %q", "submit", form.Submit.Label)
		}
	}
}
