package site

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// MaxFileSize is the largest site file or CA file, in bytes.
const MaxFileSize = 8 << 20

// maxNesting is far deeper than any site goes. The YAML parser's time grows with the square of the depth.
const maxNesting = 200

// Load reads the sites of a YAML or JSON file. See Parse.
func Load(path string) ([]Site, error) {
	data, err := readFile(path)
	if err != nil {
		return nil, fmt.Errorf("cannot read %s: %w", path, err)
	}
	sites, err := Parse(data, filepath.Dir(path))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return sites, nil
}

// readFile's errors leave the path out.
func readFile(path string) (data []byte, err error) {
	f, err := os.Open(path)
	if err == nil {
		defer f.Close()
		data, err = io.ReadAll(io.LimitReader(f, MaxFileSize+1))
	}
	if failed, ok := errors.AsType[*fs.PathError](err); ok {
		return nil, failed.Err
	}
	if len(data) > MaxFileSize {
		return nil, errTooLarge
	}
	return data, err
}

var errTooLarge = fmt.Errorf("the file is larger than %d MiB", MaxFileSize>>20)

// Parse reads one site, a list of sites, or several YAML documents of either, and normalizes each. It reads
// tls.ca_file, relative to dir. A fault in the text is an *Error that names its line.
func Parse(data []byte, dir string) ([]Site, error) {
	data, err := sourceText(data)
	if err != nil {
		return nil, err
	}
	docs, err := documents(data)
	if err != nil {
		return nil, err
	}
	var sites []Site
	var d decoder
	taken := map[string]int{}
	for _, n := range siteNodes(docs) {
		s, err := d.site(n, dir)
		if err != nil {
			return nil, err
		}
		paths, ids := []string{"id"}, []string{s.ID}
		for i, c := range s.Captures {
			paths, ids = append(paths, item("captures", i)+".id"), append(ids, c.ID)
		}
		for i, id := range ids {
			if line, ok := taken[id]; ok {
				return nil, &Error{d.line(paths[i]), paths[i], fmt.Sprintf("is already used on line %d; give each site and capture its own", line)}
			}
			taken[id] = d.line(paths[i])
		}
		sites = append(sites, s)
	}
	if len(sites) == 0 {
		return nil, errors.New("the file holds no site; a site needs an id and a login_url")
	}
	return sites, nil
}

// sourceText returns the file as UTF-8 with plain line ends.
func sourceText(data []byte) ([]byte, error) {
	if len(data) > MaxFileSize {
		return nil, errTooLarge
	}
	data, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil || !utf8.Valid(data) || bytes.ContainsRune(data, 0) {
		return nil, errors.New("the file is not UTF-8 text; save it as UTF-8")
	}
	data = bytes.ReplaceAll(bytes.ReplaceAll(data, []byte("\r\n"), []byte("\n")), []byte("\r"), []byte("\n"))
	depth := 0
	for i, b := range data {
		switch b {
		case '[', '{':
			depth++
		case ']', '}':
			depth = max(0, depth-1)
		}
		if depth > maxNesting {
			return nil, &Error{Line: bytes.Count(data[:i], []byte("\n")) + 1, Problem: "too many brackets are open"}
		}
	}
	return data, nil
}

// siteNodes unwraps lists, and a list under a lone "sites" key.
func siteNodes(docs []node) []node {
	var nodes []node
	for _, doc := range docs {
		if doc.shape == object && len(doc.items) == 1 && doc.items[0].key == "sites" && doc.items[0].shape == list {
			doc = doc.items[0]
		}
		if doc.shape == list {
			nodes = append(nodes, doc.items...)
		} else {
			nodes = append(nodes, doc)
		}
	}
	return slices.DeleteFunc(nodes, func(n node) bool { return n.shape == empty })
}

func (d *decoder) site(n node, dir string) (Site, error) {
	d.lines = map[string]int{}
	n.items = slices.DeleteFunc(slices.Clone(n.items), func(pair node) bool { return pair.key == "$schema" })
	s := Site{Attempts: defaultAttempts}
	if err := d.decode(n, reflect.ValueOf(&s).Elem(), ""); err != nil {
		return Site{}, err
	}
	if s.Attempts.PerHour == 0 {
		s.Attempts.PerHour = -1 // a written zero must not pass for an unset budget
	}
	err := s.TLS.Read(dir)
	if err == nil {
		err = s.Normalize()
	}
	if fault, ok := errors.AsType[*Error](err); ok {
		fault.Line = d.line(fault.Path)
	}
	return s, err
}

// line returns the line of a setting or, if it is absent, of the nearest one that would hold it.
func (d *decoder) line(path string) int {
	for d.lines[path] == 0 && path != "" {
		path = path[:max(0, strings.LastIndexAny(path, ".["))]
	}
	return d.lines[path]
}

// Read fills CA from CAFile, if that is set, and makes CAFile absolute, starting from dir.
// With no dir it refuses to read.
func (t *TLS) Read(dir string) error {
	if t.CAFile == "" {
		return nil
	}
	if dir == "" {
		return &Error{Path: "tls.ca_file", Problem: "would read the server's disk, which only an admin may; put the certificate's text in tls.ca"}
	}
	path := t.CAFile
	if rest, ok := strings.CutPrefix(path, "~/"); ok {
		home, _ := os.UserHomeDir()
		path = filepath.Join(home, rest)
	} else if !filepath.IsAbs(path) {
		path, _ = filepath.Abs(filepath.Join(dir, path))
	}
	data, err := readFile(path)
	if err != nil {
		return &Error{Path: "tls.ca_file", Problem: fmt.Sprintf("cannot be read (%v); a relative path starts at the site file's folder", err)}
	}
	if t.CAFile, t.CA = path, certificates(string(data)); t.CA == "" {
		return &Error{Path: "tls.ca_file", Problem: noCertificate}
	}
	return nil
}
