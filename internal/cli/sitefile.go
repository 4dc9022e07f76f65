package cli

import (
	"io"
	"os"

	"usher/internal/site"
)

// loadSites reads a site file, or stdin for "-".
func loadSites(path string) ([]site.Site, error) {
	if path != "-" {
		return site.Load(path)
	}
	data, err := io.ReadAll(io.LimitReader(os.Stdin, site.MaxFileSize+1))
	if err != nil {
		return nil, err
	}
	return site.Parse(data, ".")
}

func marshalSite(s site.Site) ([]byte, error) { return s.YAML(), nil }
