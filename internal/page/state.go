package page

import (
	"encoding/base64"
	"encoding/json/jsontext"
	"maps"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"

	"usher/internal/browser"
)

// MostDatabaseBytes is how much of an origin's IndexedDB is read. A database
// that does not fit is left out whole. Chromium limits the other kinds itself.
const MostDatabaseBytes = 16 << 20

// State is what a browser remembers for sites. It survives any JSON package.
type State struct {
	Cookies []browser.Cookie `json:"cookies,omitempty"`
	Origins []OriginState    `json:"origins,omitempty"`
}

// OriginState is one origin's first-party storage.
type OriginState struct {
	Origin    string     `json:"origin"`
	Local     Items      `json:"local,omitempty"`
	Session   Items      `json:"session,omitempty"`
	IndexedDB []Database `json:"indexedDB,omitempty"`
	// Unportable means that something was left out: a record that holds a
	// non-extractable key or a file handle, or a database over the limit.
	Unportable bool `json:"unportable,omitzero"`
}

// Items is localStorage or sessionStorage. A lone surrogate in it is kept as a
// private-use character from U+F0000 up; see state.js.
type Items = map[string]string

// Database is an IndexedDB database.
type Database struct {
	Name    string  `json:"name"`
	Version uint64  `json:"version"`
	Stores  []Store `json:"stores,omitempty"`
}

// Store is an object store. Key paths are JSON: null, a string or a list.
type Store struct {
	Name          string   `json:"name"`
	KeyPath       string   `json:"keyPath"`
	AutoIncrement bool     `json:"autoIncrement,omitzero"`
	Indexes       []Index  `json:"indexes,omitempty"`
	Records       []Record `json:"records,omitempty"`
}

// Index is an object store's index.
type Index struct {
	Name       string `json:"name"`
	KeyPath    string `json:"keyPath"`
	Unique     bool   `json:"unique,omitzero"`
	MultiEntry bool   `json:"multiEntry,omitzero"`
}

// Record is a key and its value, each as the JSON that clone.js describes.
type Record struct {
	Key   string `json:"key"`
	Value string `json:"value"`
}

// Empty reports whether the origin stores nothing.
func (o OriginState) Empty() bool { return len(o.Session) == 0 && !o.lasting() }

// Size is about how many bytes the origin stores.
func (o OriginState) Size() (n int) {
	for _, items := range []Items{o.Local, o.Session} {
		for key, value := range items {
			n += len(key) + len(value)
		}
	}
	for _, db := range o.IndexedDB {
		for _, store := range db.Stores {
			for _, r := range store.Records {
				n += len(r.Key) + len(r.Value)
			}
		}
	}
	return n
}

// lasting reports whether the origin stores anything that outlives a tab.
func (o OriginState) lasting() bool { return len(o.Local)+len(o.IndexedDB) > 0 }

// Without returns a copy that lacks every cookie, item and record with a text
// for which holds is true. Names and keys count as texts. So does each string,
// number and run of bytes inside a record, the bytes also read as UTF-16.
func (s State) Without(holds func(text string) bool) State {
	kept := State{Cookies: without(s.Cookies, func(c browser.Cookie) bool {
		// A secret with an equals sign in it may be split between name and value.
		return holds(c.Value) || holds(c.Name) || holds(c.Name+"="+c.Value) || holds(c.Path)
	})}
	for _, o := range s.Origins {
		o.Local, o.Session = maps.Clone(o.Local), maps.Clone(o.Session)
		for _, items := range []Items{o.Local, o.Session} {
			maps.DeleteFunc(items, func(key, value string) bool { return holds(key) || holds(value) })
		}
		o.IndexedDB = without(o.IndexedDB, func(db Database) bool { return holds(db.Name) })
		for i := range o.IndexedDB {
			stores := without(o.IndexedDB[i].Stores, func(store Store) bool { return holds(store.Name) || holds(store.KeyPath) })
			for j := range stores {
				stores[j].Indexes = without(stores[j].Indexes, func(index Index) bool { return holds(index.Name) || holds(index.KeyPath) })
				stores[j].Records = without(stores[j].Records, func(r Record) bool { return anyText(r.Key, holds) || anyText(r.Value, holds) })
			}
			o.IndexedDB[i].Stores = stores
		}
		kept.Origins = append(kept.Origins, o)
	}
	return kept
}

func without[T any](all []T, drop func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(all), drop)
}

// anyText looks through a cloned value. One that cannot be read counts as a match.
func anyText(cloned string, holds func(string) bool) bool {
	decoder := jsontext.NewDecoder(strings.NewReader(cloned), jsontext.AllowInvalidUTF8(true))
	for member := ""; ; {
		token, err := decoder.ReadToken()
		if err != nil {
			return true
		}
		parent, position := decoder.StackIndex(decoder.StackDepth())
		text := token.Kind() == '"' || token.Kind() == '0'
		switch inObject := parent == '{'; {
		case !text:
		case inObject && position%2 == 1:
			member = token.String()
		case inObject && member == "t":
		case inObject && member == "b":
			if anyBytes(token.String(), holds) {
				return true
			}
		case holds(token.String()):
			return true
		}
		if decoder.StackDepth() == 0 {
			return false
		}
	}
}

func anyBytes(encoded string, holds func(string) bool) bool {
	raw, err := base64.StdEncoding.DecodeString(encoded)
	if err != nil || holds(string(raw)) {
		return true
	}
	wide, _ := unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM).NewDecoder().Bytes(raw)
	return holds(string(wide))
}
