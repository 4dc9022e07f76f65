package page

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"usher/internal/cdp"
)

type key struct {
	name, code, text string
	virtual          int // Windows' code for it, which pages read as keyCode
	modifier         int // its bit, if it is held with other keys
}

const metaBit, shiftBit = 4, 8

// namedKeys is looked up in lower case.
var namedKeys = func() map[string]key {
	keys := map[string]key{
		"alt":     {"Alt", "AltLeft", "", 18, 1},
		"control": {"Control", "ControlLeft", "", 17, 2},
		"meta":    {"Meta", "MetaLeft", "", 91, metaBit},
		"shift":   {"Shift", "ShiftLeft", "", 16, shiftBit},
		"enter":   {"Enter", "Enter", "\r", 13, 0},
		"space":   {" ", "Space", " ", 32, 0},
	}
	for name, virtual := range map[string]int{
		"Backspace": 8, "Tab": 9, "Escape": 27, "PageUp": 33, "PageDown": 34, "End": 35, "Home": 36,
		"ArrowLeft": 37, "ArrowUp": 38, "ArrowRight": 39, "ArrowDown": 40, "Insert": 45, "Delete": 46,
	} {
		keys[strings.ToLower(name)] = key{name: name, code: name, virtual: virtual}
	}
	for n := 1; n <= 12; n++ {
		name := "F" + strconv.Itoa(n)
		keys[strings.ToLower(name)] = key{name: name, code: name, virtual: 111 + n}
	}
	for alias, name := range map[string]string{
		"ctrl": "control", "controlormeta": "control", "cmd": "meta", "esc": "escape", "return": "enter",
		" ": "space", "\n": "enter", "\t": "tab",
	} {
		keys[alias] = keys[name]
	}
	if runtime.GOOS == "darwin" {
		keys["controlormeta"] = keys["meta"]
	}
	return keys
}()

// punctuation places each sign on a US keyboard.
var punctuation = func() map[byte]key {
	keys := map[byte]key{}
	for signs, k := range map[string]key{
		";:": {code: "Semicolon", virtual: 186}, "=+": {code: "Equal", virtual: 187}, ",<": {code: "Comma", virtual: 188},
		"-_": {code: "Minus", virtual: 189}, ".>": {code: "Period", virtual: 190}, "/?": {code: "Slash", virtual: 191},
		"`~": {code: "Backquote", virtual: 192}, "[{": {code: "BracketLeft", virtual: 219}, `\|`: {code: "Backslash", virtual: 220},
		"]}": {code: "BracketRight", virtual: 221}, `'"`: {code: "Quote", virtual: 222},
	} {
		keys[signs[0]], keys[signs[1]] = k, k
	}
	for digit, sign := range []byte(")!@#$%^&*(") {
		keys[sign] = key{code: "Digit" + strconv.Itoa(digit), virtual: '0' + digit}
	}
	return keys
}()

// macCommands are the editing chords that macOS handles outside the page.
var macCommands = map[string]string{"KeyA": "selectAll", "KeyC": "copy", "KeyX": "cut", "KeyZ": "undo"}

// Why Press refuses a chord.
var (
	ErrUnknownKey = errors.New("unknown key")
	ErrPaste      = errors.New("pasting is refused, since every context shares the browser's clipboard; type the text instead")
)

func findKey(name string) (key, bool) {
	if k, ok := namedKeys[strings.ToLower(name)]; ok {
		return k, true
	}
	if len(name) == 4 && strings.HasPrefix(name, "Key") || len(name) == 6 && strings.HasPrefix(name, "Digit") {
		name = strings.ToLower(name[len(name)-1:])
	}
	k := key{name: name, text: name}
	switch upper := strings.ToUpper(name); {
	case len(upper) != 1:
	case punctuation[name[0]].code != "":
		k.code, k.virtual = punctuation[name[0]].code, punctuation[name[0]].virtual
	case upper >= "A" && upper <= "Z":
		k.code, k.virtual = "Key"+upper, int(upper[0])
	case upper >= "0" && upper <= "9":
		k.code, k.virtual = "Digit"+upper, int(upper[0])
	}
	return k, utf8.RuneCountInString(name) == 1
}

// Press sends one key, such as "Enter" or "a", or a chord such as "Control+a",
// to whatever has the focus.
func (p *Page) Press(ctx context.Context, chord string) error {
	names := strings.Split(chord, "+")
	if strings.HasSuffix(chord, "+") && len(names) > 1 { // the plus key itself
		names = append(names[:len(names)-2], "+")
	}
	keys, modifiers := make([]key, len(names)), 0
	for i, name := range names {
		var ok bool
		if keys[i], ok = findKey(name); !ok {
			return fmt.Errorf("%w %q: use a character or a name such as Enter, Tab or ArrowDown", ErrUnknownKey, name)
		}
		if modifiers |= keys[i].modifier; keys[i].code == "KeyV" && modifiers&^shiftBit != 0 || keys[i].code == "Insert" && modifiers&shiftBit != 0 {
			return ErrPaste
		}
	}
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	var sent []*cdp.Pending
	held := 0
	send := func(kind string, k key, text string) {
		event := cdp.Params{"type": kind, "key": k.name, "code": k.code, "windowsVirtualKeyCode": k.virtual, "modifiers": held, "text": text}
		if command := macCommands[k.code]; runtime.GOOS == "darwin" && kind == "rawKeyDown" && held == metaBit && command != "" {
			event["commands"] = []string{command}
		}
		sent = append(sent, p.Session.Start("Input.dispatchKeyEvent", event))
	}
	for _, k := range keys {
		if held |= k.modifier; held == shiftBit && strings.HasPrefix(k.code, "Key") {
			k.name, k.text = strings.ToUpper(k.name), strings.ToUpper(k.text)
		}
		if k.text != "" && held&^shiftBit == 0 {
			send("keyDown", k, k.text)
		} else {
			send("rawKeyDown", k, "")
		}
	}
	for _, key := range slices.Backward(keys) {
		held &^= key.modifier
		send("keyUp", key, "")
	}
	return asGone(cdp.WaitAll(ctx, sent...))
}

// Type presses a key for each character of text.
func (p *Page) Type(ctx context.Context, text string) error {
	for _, r := range strings.ReplaceAll(text, "\r\n", "\n") {
		if err := p.Press(ctx, string(r)); err != nil {
			return err
		}
	}
	return nil
}

// Insert puts text in place of the selection at once, as an input method does.
func (p *Page) Insert(ctx context.Context, text string) error {
	if text == "" {
		return p.Press(ctx, "Delete")
	}
	return asGone(p.Session.Call(ctx, "Input.insertText", cdp.Params{"text": text}, nil))
}
