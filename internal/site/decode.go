package site

import (
	"encoding"
	"reflect"
	"slices"
	"strconv"
	"strings"
)

// maxValues bounds the work of one file, which aliases could otherwise multiply.
const maxValues = 2_000_000

// A decoder fills a Site from a node by the fields' JSON names, and remembers the line of each setting.
type decoder struct {
	lines  map[string]int
	values int
}

// secretKeys are keys under which people try to put a secret in the file.
var secretKeys = []string{"password", "pass", "passwd", "pwd", "passphrase", "secret", "token", "totp", "otp", "api_key", "apikey", "key"}

const secretAdvice = "is a secret, and a site file holds none; remove it and run `usher secret set ID SLOT`"

var booleans = map[string]bool{"true": true, "yes": true, "on": true, "false": false, "no": false, "off": false}

func (d *decoder) decode(n node, v reflect.Value, path string) error {
	if _, seen := d.lines[path]; !seen {
		d.lines[path] = n.line
	}
	problem := ""
	switch d.values++; {
	case d.values > maxValues:
		problem = "makes the file too large; split it, or use fewer aliases"
	case n.shape == empty && v.Kind() == reflect.String:
		problem = `is empty; give a value or remove the key (a value that starts with "#" needs quotes)`
	case n.shape == empty:
	case v.Kind() == reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		return d.decode(n, v.Elem(), path)
	case v.Type() == reflect.TypeFor[Fields]():
		return d.fields(n, v, path)
	case isScalar(v):
		problem = scalar(n, v)
	case v.Kind() == reflect.Slice:
		return d.list(n, v, path)
	case n.shape == object:
		return d.object(n, v, path)
	case v.Type() == reflect.TypeFor[Source]() || v.Type() == reflect.TypeFor[PasswordPolicy]():
		problem = secretAdvice
	case v.Kind() == reflect.Map:
		problem = "must map slots to commands, such as {password: {command: [pass, show, forge]}}"
	default:
		problem = "must be `key: value` pairs, with a space after each colon; the keys are " + strings.Join(keysOf(v.Type()), ", ")
	}
	if problem == "" {
		return nil
	}
	if path == "" {
		path = "a site"
	}
	return &Error{n.line, path, problem}
}

func isScalar(v reflect.Value) bool {
	_, own := v.Addr().Interface().(encoding.TextUnmarshaler)
	return own || v.Kind() == reflect.String || v.Kind() == reflect.Bool || v.Kind() == reflect.Int
}

// scalar sets v, or says what is wrong.
func scalar(n node, v reflect.Value) (problem string) {
	if n.shape == list || n.shape == object {
		return `must be a single value; one that starts with "{" or "[" needs quotes`
	}
	if own, ok := v.Addr().Interface().(encoding.TextUnmarshaler); ok {
		if err := own.UnmarshalText([]byte(n.text)); err != nil {
			return err.Error()
		}
		return ""
	}
	switch v.Kind() {
	case reflect.Bool:
		b, ok := booleans[strings.ToLower(n.text)]
		if v.SetBool(b); !ok {
			return "must be true or false"
		}
	case reflect.Int:
		i, err := strconv.ParseInt(strings.TrimSuffix(n.text, ".0"), 10, 32)
		if v.SetInt(i); err != nil {
			return "must be a whole number"
		}
	default:
		v.SetString(n.text)
	}
	return ""
}

func (d *decoder) list(n node, v reflect.Value, path string) error {
	items := n.items
	switch {
	case n.shape == list:
	case strings.HasSuffix(path, ".command"):
		return &Error{n.line, path, "must be a list, such as [pass, show, forge]: no shell splits it"}
	case n.shape == object:
		return &Error{n.line, path, `must be a list: start each item with "- "`}
	default: // one value, or several with commas as on the command line
		for one := range strings.SplitSeq(n.text, ",") {
			items = append(items, node{shape: text, line: n.line, text: strings.TrimSpace(one)})
		}
	}
	v.Grow(len(items))
	v.SetLen(len(items))
	for i, one := range items {
		if one.shape == empty {
			return &Error{one.line, item(path, i), "is empty; give a value or remove it"}
		}
		if err := d.decode(one, v.Index(i), item(path, i)); err != nil {
			return err
		}
	}
	return nil
}

func (d *decoder) fields(n node, v reflect.Value, path string) error {
	if n.shape != object {
		return &Error{n.line, path, `must map selectors to values, such as {"#account": "1234"}`}
	}
	var fields Fields
	for i, pair := range n.items {
		fields = append(fields, Field{Selector: pair.key})
		if err := d.decode(pair, reflect.ValueOf(&fields[i].Value).Elem(), item(path, i)); err != nil {
			return err
		}
	}
	v.Set(reflect.ValueOf(fields))
	return nil
}

func (d *decoder) object(n node, v reflect.Value, path string) error {
	if v.Kind() == reflect.Map {
		v.Set(reflect.MakeMap(v.Type()))
		for _, pair := range n.items {
			value := reflect.New(v.Type().Elem()).Elem()
			if err := d.decode(pair, value, entry(path, pair.key)); err != nil {
				return err
			}
			v.SetMapIndex(reflect.ValueOf(pair.key), value)
		}
		return nil
	}
	keys := keysOf(v.Type())
	for _, pair := range n.items {
		i := slices.Index(keys, pair.key)
		if i < 0 {
			return unknownKey(pair, keys, path)
		}
		if err := d.decode(pair, v.Field(i), strings.TrimPrefix(path+"."+pair.key, ".")); err != nil {
			return err
		}
	}
	return nil
}

func keysOf(t reflect.Type) []string {
	keys := make([]string, t.NumField())
	for i := range keys {
		keys[i], _, _ = strings.Cut(t.Field(i).Tag.Get("json"), ",")
	}
	return keys
}

// otherKeys are words from other tools, with usher's key for the same thing if it has one.
var otherKeys = map[string]string{
	"url": "login_url", "name": "id", "user": "username", "email": "username", "login": "username", "allowed_hosts": "hosts",
	"type": "fill", "wait": "wait_for", "sleep": "wait_for", "navigate": "goto", "open": "goto", "submit": "press", "check": "click",
	"timeoutMs": "timeout", "hover": "", "scroll": "", "select": "", "eval": "", "evaluate": "", "script": "",
}

// unknownKey names the key only if it is a known word or nearly one of the right keys, and so cannot be a secret.
func unknownKey(pair node, keys []string, path string) error {
	if slices.Contains(secretKeys, strings.ToLower(pair.key)) {
		return &Error{pair.line, strings.TrimPrefix(path+"."+pair.key, "."), secretAdvice}
	}
	meant, known := otherKeys[pair.key]
	if !slices.Contains(keys, meant) {
		meant = ""
	}
	for _, key := range keys {
		if resembles(pair.key, key) {
			meant, known = key, true
			break
		}
	}
	problem := "unknown key"
	if known {
		problem += " " + strconv.Quote(pair.key)
	}
	if path != "" {
		problem = "has an " + problem
	}
	if meant != "" {
		return &Error{pair.line, path, problem + "; did you mean " + meant + "?"}
	}
	return &Error{pair.line, path, problem + "; the keys here are " + strings.Join(keys, ", ")}
}

// resembles reports whether two keys differ, case and separators aside, in one place and by at most two letters.
func resembles(typed, key string) bool {
	fold := strings.NewReplacer("_", "", "-", "", " ", "")
	a, b := fold.Replace(strings.ToLower(typed)), fold.Replace(key)
	allowed := min(2, len(b)/2)
	for a != "" && b != "" && a[0] == b[0] {
		a, b = a[1:], b[1:]
	}
	for a != "" && b != "" && a[len(a)-1] == b[len(b)-1] {
		a, b = a[:len(a)-1], b[:len(b)-1]
	}
	return max(len(a), len(b)) <= allowed
}
