package page

import (
	"context"
	"fmt"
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

const shiftBit = 8

// namedKeys is looked up in lower case.
var namedKeys = func() map[string]key {
	keys := map[string]key{
		"alt":     {"Alt", "AltLeft", "", 18, 1},
		"control": {"Control", "ControlLeft", "", 17, 2},
		"meta":    {"Meta", "MetaLeft", "", 91, 4},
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
	return keys
}()

func findKey(name string) (key, bool) {
	if k, ok := namedKeys[strings.ToLower(name)]; ok {
		return k, true
	}
	k := key{name: name, text: name}
	switch upper := strings.ToUpper(name); {
	case len(upper) != 1:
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
	keys := make([]key, len(names))
	for i, name := range names {
		var ok bool
		if keys[i], ok = findKey(name); !ok {
			return fmt.Errorf("unknown key %q: use a character or a name such as Enter, Tab or ArrowDown", name)
		}
	}
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	var sent []*cdp.Pending
	held := 0
	send := func(kind string, k key, text string) {
		sent = append(sent, p.Session.Start("Input.dispatchKeyEvent", cdp.Params{
			"type": kind, "key": k.name, "code": k.code, "windowsVirtualKeyCode": k.virtual, "modifiers": held, "text": text,
		}))
	}
	for _, k := range keys {
		held |= k.modifier
		if k.text != "" && held&^shiftBit == 0 {
			send("keyDown", k, k.text)
		} else {
			send("rawKeyDown", k, "")
		}
	}
	for i := len(keys) - 1; i >= 0; i-- {
		held &^= keys[i].modifier
		send("keyUp", keys[i], "")
	}
	return asGone(cdp.WaitAll(ctx, sent...))
}
