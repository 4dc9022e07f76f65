// Package importer reads what other tools export: passwords, 1Claw vaults, workbench manifests and cookies.
//
// Read turns a file into sites, Plan fits them among the sites that exist, and Cookies turns a file into a session.
// The package stores nothing. Its notes and errors give a place in the file and never quote it.
package importer

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"usher/internal/secret"
	"usher/internal/site"
)

// MaxFileSize is the largest file, in bytes: several hundred thousand logins.
const MaxFileSize = 64 << 20

// An Item is a site that a file describes.
type Item struct {
	Where   string    // its place in the file, such as "line 3"
	Title   string    // the owner's name for it, if any
	Site    site.Site // normalized; its ids are wishes until Plan has run
	Secrets map[string]secret.Value
	Keys    map[int]secret.Value // captured keys, by index in Site.Captures
	Notes   []string             // what could not be carried over

	named bool // the file gave the id, and agents' prompts may use it
}

// A Note says why something at a place in the file was left out.
type Note struct {
	Where  string `json:"where"`
	Reason string `json:"reason"`
}

// A File is what was read.
type File struct {
	Items   []Item
	Skipped []Note
}

// Options supply what some formats lack.
type Options struct {
	Passphrase   func() (secret.Value, error) // asked only for a 1Claw vault
	ID, Username string                       // for a workbench manifest
}

// ErrCookies means that the file is for Cookies, not Read.
var ErrCookies = errors.New("this is a cookie file; say whose session it is with --site ID")

var errUnknown = errors.New("this is no export that usher knows; export CSV with url, username and password columns, " +
	"or give a Bitwarden JSON export, a 1Claw vault or a workbench manifest")

// Read recognises a file by its content. It fails if the file is damaged; a row that is whole but unusable is skipped.
func Read(data []byte, options Options) (*File, error) {
	data, err := decodeText(data)
	if err != nil {
		return nil, err
	}
	var keys map[string]json.RawMessage
	switch {
	case !isJSON(data) && netscapeLine.Match(data[:min(len(data), 1<<16)]):
		return nil, ErrCookies
	case !isJSON(data):
	case bytes.TrimSpace(data)[0] == '[':
		return nil, cookiesOrUnknown(data)
	default:
		if err := decodeJSON(data, &keys); err != nil {
			return nil, err
		}
	}
	f := &File{}
	switch {
	case keys["auth"] != nil || keys["targetDomain"] != nil:
		err = f.readWorkbench(data, options)
	case keys["cookies"] != nil || keys["session"] != nil:
		err = ErrCookies
	case options.ID != "" || options.Username != "":
		err = errors.New("--site is for cookie files and workbench manifests, and --username for manifests; to pick logins, use --only")
	case keys == nil:
		err = f.readCSV(data)
	case keys["ciphertext"] != nil:
		err = f.readClaw(data, options)
	case keys["items"] != nil || keys["encrypted"] != nil:
		err = f.readBitwarden(data)
	default:
		err = errUnknown
	}
	if err != nil {
		return nil, err
	}
	return f, nil
}

func cookiesOrUnknown(data []byte) error {
	var cookies []struct{ Domain string }
	if err := decodeJSON(data, &cookies); err != nil {
		return err
	}
	if len(cookies) == 0 || cookies[0].Domain == "" {
		return errUnknown
	}
	return ErrCookies
}

func (f *File) skip(where, reason string) { f.Skipped = append(f.Skipped, Note{where, reason}) }

// add keeps an item whose site is valid.
func (f *File) add(item Item) {
	if err := item.Site.Normalize(); err != nil {
		f.skip(item.Where, "its "+err.Error())
		return
	}
	f.Items = append(f.Items, item)
}

// decodeText returns UTF-8. Other encodings are refused unless a byte-order mark names them, since a guess that is
// wrong gives a wrong password.
func decodeText(data []byte) ([]byte, error) {
	switch {
	case len(data) > MaxFileSize:
		return nil, fmt.Errorf("the file is larger than %d MiB; export it in parts", MaxFileSize>>20)
	case bytes.HasPrefix(data, []byte("PK\x03\x04")):
		return nil, errors.New("this is a zip archive, a workbook or a 1PUX file; export as CSV instead")
	}
	data, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil || !utf8.Valid(data) || bytes.ContainsRune(data, 0) {
		return nil, errors.New(`the file is not UTF-8 text, so its passwords cannot be read safely; export it again, or save it as "CSV UTF-8"`)
	}
	if len(bytes.TrimSpace(data)) == 0 {
		return nil, errors.New("the file is empty; export it again")
	}
	return data, nil
}

func isJSON(data []byte) bool { return bytes.ContainsAny(bytes.TrimSpace(data)[:1], "{[") }

// decodeJSON replaces the library's errors, which quote the text.
func decodeJSON(data []byte, into any) error {
	err := json.Unmarshal(data, into)
	if err == nil {
		return nil
	}
	offset, problem := int64(0), "the JSON is damaged or cut short"
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		offset = syntax.Offset
	} else if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		offset, problem = mismatch.Offset, "a value in the JSON is not of the type that this format has there"
	}
	return fmt.Errorf("line %d: %s; export the file again", lineAt(data, int(offset)), problem)
}

func lineAt(data []byte, offset int) int {
	return 1 + bytes.Count(data[:min(offset, len(data))], []byte("\n"))
}
