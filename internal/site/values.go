package site

import (
	"bytes"
	"encoding/json"
	"errors"
	"strings"
	"time"
)

// A Duration is a time.Duration that is written as text, such as "10m".
type Duration time.Duration

func (d Duration) or(fallback time.Duration) time.Duration {
	if d == 0 {
		return fallback
	}
	return time.Duration(d)
}

// String leaves out the units that are zero at the end: "10m", not "10m0s".
func (d Duration) String() string {
	text := time.Duration(d).String()
	if strings.HasSuffix(text, "m0s") {
		text = strings.TrimSuffix(text, "0s")
	}
	if strings.HasSuffix(text, "h0m") {
		text = strings.TrimSuffix(text, "0m")
	}
	return text
}

// MarshalText implements encoding.TextMarshaler.
func (d Duration) MarshalText() ([]byte, error) { return []byte(d.String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (d *Duration) UnmarshalText(text []byte) error {
	parsed, err := time.ParseDuration(string(text))
	if err != nil || parsed < 0 {
		return errors.New("must be a time with its unit, such as 30s, 10m or 1h")
	}
	*d = Duration(parsed)
	return nil
}

// A Field is a value that a form needs and that is no secret.
type Field struct{ Selector, Value string }

// Fields keeps the owner's order, since one field may reveal the next. It is written as an object.
type Fields []Field

// MarshalJSON implements json.Marshaler.
func (fs Fields) MarshalJSON() ([]byte, error) {
	pairs := make([][]byte, len(fs))
	for i, f := range fs {
		selector, _ := json.Marshal(f.Selector) // a string always marshals
		value, _ := json.Marshal(f.Value)
		pairs[i] = bytes.Join([][]byte{selector, value}, []byte(":"))
	}
	return []byte("{" + string(bytes.Join(pairs, []byte(","))) + "}"), nil
}

// UnmarshalJSON implements json.Unmarshaler.
func (fs *Fields) UnmarshalJSON(data []byte) error {
	var values map[string]string
	if err := json.Unmarshal(data, &values); err != nil {
		return err
	}
	*fs = nil
	dec := json.NewDecoder(bytes.NewReader(data))
	for isKey := true; ; {
		token, err := dec.Token()
		if err != nil {
			return nil //nolint:nilerr // the data is valid, so this is its end
		}
		if _, delim := token.(json.Delim); delim {
			continue
		}
		if selector, ok := token.(string); ok && isKey {
			*fs = append(*fs, Field{selector, values[selector]})
		}
		isKey = !isKey
	}
}
