package cli

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"os"

	"github.com/goccy/go-yaml"

	"usher/internal/site"
)

func loadSites(path string) (sites []site.Site, err error) {
	raw, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	for dec := yaml.NewDecoder(bytes.NewReader(raw), yaml.UseOrderedMap()); ; {
		var doc any
		if err := dec.Decode(&doc); err == io.EOF {
			return sites, nil
		} else if err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
		if _, many := doc.([]any); !many {
			doc = []any{doc}
		}
		text, err := yaml.MarshalWithOptions(doc, yaml.JSON())
		if err != nil {
			return nil, err
		}
		var some []site.Site
		if err := json.Unmarshal(text, &some); err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
		sites = append(sites, some...)
	}
}

func marshalSite(s site.Site) ([]byte, error) {
	text, err := json.Marshal(s)
	if err != nil {
		return nil, err
	}
	return yaml.JSONToYAML(text)
}
