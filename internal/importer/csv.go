package importer

import (
	"bytes"
	"cmp"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"unicode"
)

// columns maps a header, in lower case and with only its letters, to what the column holds.
var columns = map[string]string{
	"url": "url", "loginuri": "urls", "website": "url", "loginurl": "url", "uri": "url",
	"username": "username", "loginusername": "username", "login": "username", "loginname": "username", "user": "username",
	"password": "password", "loginpassword": "password",
	"totp": "totp", "otpauth": "totp", "logintotp": "totp", "otpsecret": "totp", "otpurl": "totp",
	"name": "title", "title": "title",
	"note": "notes", "notes": "notes", "extra": "notes", "fields": "fields",
	"type": "type", "group": "group", "archived": "archived", "archiveddate": "archived", "httprealm": "realm", "guid": "guid",
}

// A table is the layout of a CSV export.
type table struct {
	comma   rune
	index   map[string]int
	width   int
	resaved bool // by a spreadsheet, as far as the header tells
}

// findHeader looks past any title lines, and returns the header's offset.
func findHeader(data []byte) (t table, offset int, err error) {
	tried := 0
	for line := range bytes.Lines(data) {
		for _, comma := range ",;\t|" {
			t = table{comma: comma, index: map[string]int{}}
			names := strings.Split(string(line), string(comma))
			twice := false
			for i, name := range names {
				role := columns[strings.Map(lowerLetter, name)]
				if _, seen := t.index[role]; !seen {
					t.index[role] = i
				} else if role == "password" || role == "username" || role == "url" {
					twice = true
				}
			}
			missing := slices.DeleteFunc([]string{"url", "username", "password"}, func(role string) bool { return t.has(role) || t.has(role+"s") })
			if len(missing) == 1 && err == nil {
				err = fmt.Errorf("line %d: the header has no %s column; export the file again, or give that column this name", tried+1, missing[0])
			}
			if len(missing) > 0 {
				continue
			}
			if twice {
				return t, 0, fmt.Errorf("line %d: two columns are both the url, username or password; remove the wrong one", tried+1)
			}
			alwaysQuoted := t.has("guid") || t.has("group") // by Firefox and KeePassXC
			t.width, t.resaved = len(names), comma != ',' || offset > 0 || alwaysQuoted && line[0] != '"'
			return t, offset, nil
		}
		if offset, tried = offset+len(line), tried+1; tried > 50 {
			break
		}
	}
	return t, 0, cmp.Or(err, errUnknown)
}

func lowerLetter(r rune) rune {
	if !unicode.IsLetter(r) {
		return -1
	}
	return unicode.ToLower(r)
}

func (t table) has(role string) bool {
	_, ok := t.index[role]
	return ok
}

func (t table) cell(row []string, role string) string {
	if i, ok := t.index[role]; ok && i < len(row) {
		return row[i]
	}
	return ""
}

func (f *File) readCSV(data []byte) error {
	if end := bytes.IndexAny(data, "\r\n"); end >= 0 && data[end] == '\r' && !bytes.HasPrefix(bytes.TrimLeft(data[end:], "\r"), []byte("\n")) {
		data = bytes.ReplaceAll(data, []byte("\r"), []byte("\n")) // a Mac spreadsheet's line ends
	}
	data = bytes.ReplaceAll(data, []byte("\r\r\n"), []byte("\r\n"))
	t, offset, err := findHeader(data)
	if err != nil {
		return err
	}
	above := lineAt(data, offset) - 1
	r := csv.NewReader(bytes.NewReader(data[offset:]))
	r.Comma, r.FieldsPerRecord = t.comma, -1
	var header []string
	for trims := false; ; { // some exporters leave out empty cells at the end of a row
		row, err := r.Read()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if padded(header) && (err != nil || padded(row)) {
			return errors.New("the cells are padded with spaces, which cannot be told from spaces in a password; export the file again")
		}
		if bad, ok := errors.AsType[*csv.ParseError](err); ok {
			return fmt.Errorf("line %d: a quote is misplaced or never closed, so the file is damaged or cut short; export it again", above+bad.StartLine)
		}
		line, _ := r.FieldPos(0)
		where := fmt.Sprintf("line %d", above+line)
		unended := offset+int(r.InputOffset()) == len(data) && data[len(data)-1] != '\n'
		switch filled := filledWidth(row); {
		case header == nil:
			header = row
		case filled == 0 || t.isHeader(row):
		case filled > t.width:
			return fmt.Errorf("%s: there are more cells than columns, so a separator in a value is not quoted; export the file again", where)
		case unended && !trims && len(row) > 1 && len(row) < t.width && len(row) <= t.index["password"]+1:
			return fmt.Errorf("%s: the last row is incomplete, so the file may be cut short; export it again", where)
		default:
			trims = trims || len(row) < t.width
			f.addRow(t, row, where)
		}
	}
}

// padded reports whether every cell after the first has a space around it.
func padded(row []string) bool {
	row = row[:filledWidth(row)]
	return len(row) > 1 && !slices.ContainsFunc(row[1:], func(cell string) bool { return cell != "" && cell == strings.TrimSpace(cell) })
}

// isHeader finds the header again in exports that were joined.
func (t table) isHeader(row []string) bool {
	return !slices.ContainsFunc([]string{"username", "password"}, func(role string) bool {
		return columns[strings.Map(lowerLetter, t.cell(row, role))] != role
	}) && webURL(t.cell(row, "url")+t.cell(row, "urls")) == nil
}

func filledWidth(row []string) int {
	for len(row) > 0 && strings.TrimSpace(row[len(row)-1]) == "" {
		row = row[:len(row)-1]
	}
	return len(row)
}

var (
	recycleBin = regexp.MustCompile(`(?i)(^|/)(recycle bin|papierkorb|corbeille|papelera( de reciclaje)?|cestino|lixeira|prullenbak|kosz|корзина|回收站|ゴミ箱)(/|$)`)
	nextURL    = regexp.MustCompile(`,\s*(\w+://|[\w-]+(\.[\w-]+)+([/:,]|$))`)
	// rewritten is what a spreadsheet leaves of a long number or of text that starts like a formula.
	rewritten = regexp.MustCompile(`^(-?\d([.,]\d+)?E[+-]\d{2,3}|#(NAME\?|VALUE!|REF!|DIV/0!|N/A|NUM!|NULL!|ERROR!|SPILL!|WERT!|NOM\?|¿NOMBRE\?)|Err:\d{3}|="[^"]*")$`)
	// retyped may be a real password, so it counts only in a file that a spreadsheet has saved.
	retyped = regexp.MustCompile(`^(TRUE|FALSE|WAHR|FALSCH|\d{15}0+|\d\d?-[A-Z][a-z]{2}(-\d\d)?|[A-Z][a-z]{2}-\d\d|\d\d?[/.]\d\d?[/.]\d{2,4}|\d{4}-\d\d-\d\d|'[=+@-].*)$`)
	number  = regexp.MustCompile(`^-?[1-9][\d.,]*$`)
)

func (f *File) addRow(t table, row []string, where string) {
	word := func(role string) string { return strings.ToLower(strings.TrimSpace(t.cell(row, role))) }
	l := login{
		where: where, title: t.cell(row, "title"), urls: []string{t.cell(row, "url")},
		username: t.cell(row, "username"), password: t.cell(row, "password"), totp: t.cell(row, "totp"),
	}
	if t.has("urls") {
		l.urls = strings.Split(nextURL.ReplaceAllString(t.cell(row, "urls"), "\n$1"), "\n")
	}
	for _, left := range [][2]string{
		{"notes", notesLeft}, {"fields", fieldsLeft}, {"realm", "it is for HTTP authentication; add `inject: {basic: true}` to use it in requests"},
	} {
		if word(left[0]) != "" {
			l.notes = append(l.notes, left[1])
		}
	}
	if t.resaved && number.MatchString(l.password) {
		l.notes = append(l.notes, "its password is a number in a file that a spreadsheet saved, so any leading zeros are lost; check it with `usher site test`")
	}
	switch {
	case !slices.Contains([]string{"", "login", "password"}, word("type")) || word("url") == "http://sn":
		f.skip(where, notLogin)
	case !slices.Contains([]string{"", "false", "0", "no", "n", "f", "falsch", "faux", "falso"}, word("archived")) || recycleBin.MatchString(word("group")):
		f.skip(where, setAside)
	case rewritten.MatchString(l.password) || rewritten.MatchString(l.username) || t.resaved && retyped.MatchString(l.password):
		f.skip(where, "a spreadsheet has rewritten its password or user name as a number, a date or a formula"+exportAgain)
	default:
		f.addLogin(l)
	}
}
