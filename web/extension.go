package web

import (
	"bytes"
	"embed"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
)

// The patterns leave out a config.local.json that was put beside the source.
//
//go:embed extension/manifest.json extension/worker extension/content extension/ui
var extension embed.FS

// WriteExtension writes the unpacked extension into dir, with the page scripts
// that it injects. It replaces its own files and leaves any others.
func WriteExtension(dir string) error {
	own, err := fs.Sub(extension, "extension")
	if err != nil {
		return err
	}
	files := map[string][]byte{}
	for _, tree := range []fs.FS{own, Page} {
		err := fs.WalkDir(tree, ".", func(name string, entry fs.DirEntry, err error) error {
			if err == nil && !entry.IsDir() {
				files[filepath.Join(dir, filepath.FromSlash(name))], err = fs.ReadFile(tree, name)
			}
			return err
		})
		if err != nil {
			return err
		}
	}
	paths := slices.Sorted(maps.Keys(files))
	if manifest, _ := os.ReadFile(filepath.Join(dir, "manifest.json")); !bytes.Contains(manifest, []byte(`"name": "usher"`)) {
		for _, path := range paths {
			if old, err := os.ReadFile(path); err == nil && !bytes.Equal(old, files[path]) {
				return fmt.Errorf("%s is not usher's and would be replaced; name a new folder", path)
			}
		}
	}
	for _, path := range paths {
		// The folder is private because config.local.json holds a token.
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			return err
		}
		if err := os.WriteFile(path, files[path], 0o644); err != nil {
			return err
		}
	}
	return nil
}
