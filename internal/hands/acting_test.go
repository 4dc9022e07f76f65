package hands_test

import "strings"

func forms(b bot) {
	page := b.open("/form.html")
	var fields []args
	for _, f := range [][2]string{{"Day", "2031-04-05"}, {"Volume", "70"}, {"Agree", "true"}, {"Paid", "true"}, {"Size", "Large"}, {"Note", "a\nb"}, {"Colour", "Red"}} {
		fields = append(fields, args{"target": b.ref(page, f[0]), "name": f[0], "value": f[1]})
	}
	b.do("fill_form", args{"fields": fields}, "Filled 7 of 7", `= "Red"`)
	b.do("select_option", args{"target": b.ref(page, "Colour"), "values": []string{"Green"}}, `= "Green"`)
	b.do("type", args{"target": b.ref(page, "Editor"), "text": "new  words"}, "new")
	b.do("type", args{"target": "[name=keys]", "text": "a-B?", "slowly": true}, "4 keys")
	b.do("press_key", args{"key": "Shift+c"}, `"a-B?C"`)
	b.do("press_key", args{"key": "ControlOrMeta+a"})
	b.do("press_key", args{"key": "x"}, `= "x"`)
	b.do("type", args{"target": "[name=keys]", "text": ""})
	b.do("type", args{"target": "text=Title", "element": "the title", "text": "Zoë 🙂 <b>", "submit": true},
		"/echo", `title="Zoë 🙂 <b>"`, `day="2031-04-05"`, `volume="70"`, `agree="on"`, `plan="paid"`, `size="l"`, `note="a\r\nb"`, `keys=""`)
}

func refusedValues(b bot) {
	page := b.open("/form.html")
	b.expect("error/value_mismatch", "type", args{"target": "text=Digits", "text": "12ab", "submit": true}, `holds "12"`)
	b.do("snapshot", nil, "/form.html") // it was not submitted
	b.lacks(b.expect("error/value_mismatch", "type", args{"target": "text=PIN", "text": "zyxwv"}), "zyx")
	b.expect("error/value_mismatch", "type", args{"target": "text=Day", "text": "tomorrow"})
	b.expect("error/value_mismatch", "fill_form", args{"fields": []args{{"target": "text=Title", "value": "x"}, {"target": b.ref(page, "Stuck"), "value": "true"}}}, "field 2 of 2")
	b.expect("error/not_editable", "type", args{"target": "text=Send", "text": "x"})
}

func waiting(b bot) {
	b.open("/live.html")
	b.lacks(b.click("Fetch", "+ Fetched twice", "- Ready"), "Vanish")
	b.click("Draw", "+ Drawn")
	b.lacks(b.click("Background", "+ Sent"), "Still waiting")
	b.click("Enable")
	b.click("Late", "Late pressed")
	b.do("evaluate", args{"function": "void setTimeout(say, 200, 'In a while')"})
	b.do("wait_for", args{"text": "in a  WHILE"}, "+ In a while")
	b.do("evaluate", args{"function": "void setTimeout(say, 200, 'Over')"})
	b.do("wait_for", args{"textGone": "In a while"}, "+ Over")
	b.expect("error/timeout", "wait_for", args{"text": "Never", "time": 0.1})
	b.click("Far", "Far pressed")
	b.click("Poll", "Still waiting for GET "+b.site+"/never")
	b.lacks(b.click("Vanish"), "Still waiting")
}

func misses(b bot) {
	page := b.open("/live.html")
	b.click("Vanish", `- button "Vanish"`)
	b.expect("error/stale_ref", "click", args{"target": b.ref(page, "Vanish")})
	b.expect("error/ambiguous", "click", args{"target": ".twin"}, "2 elements")
	b.expect("error/ambiguous", "click", args{"target": "text=Twin"}, b.ref(page, "Twin"))
	b.expect("error/no_match", "click", args{"target": "#nothing"})
	// The cover comes between the last look and the press, and must not get the click.
	b.expect("error/covered", "click", args{"target": "text=Shy"}, "<div#trap>")
	b.do("read_text", args{"target": "#out"}, "Ready")
}

func gestures(b bot) {
	b.open("/live.html")
	b.do("click", args{"target": "text=Gestures", "doubleClick": true}, "Double")
	b.do("click", args{"target": "text=Gestures", "button": "right", "modifiers": []string{"Shift"}}, "Right true")
	b.do("evaluate", args{"function": "matchMedia('(hover: hover) and (pointer: fine)').matches"}, "true")
	b.do("hover", args{"target": "#menu"}, `+ "Hidden item"`)
	b.do("drag", args{"startTarget": "text=Parcel", "endTarget": "#bin"}, "Dropped parcel")
	b.do("drag", args{"startTarget": "text=Slider", "endTarget": "#bin"}, "Slid to bin")
}

func dialogs(b bot) {
	b.open("/live.html")
	b.expect("error/no_match", "handle_dialog", args{"accept": true})
	b.click("Ask", `confirm "Sure?"`)
	b.expect("error/dialog_open", "snapshot", nil, "Sure?")
	b.do("handle_dialog", args{"accept": false}, `prompt "Name?"`)
	b.do("handle_dialog", args{"accept": true, "promptText": "Ada"}, "Answer false Ada")
	b.click("Loud popup", `alert "From popup"`)
	b.do("handle_dialog", args{"accept": true})
	b.do("tabs", args{"action": "close", "index": 1})

	b.click("Cling")
	b.click("Within", "Moved")
	b.do("evaluate", args{"function": "out.innerHTML = '<a href=/form.html>Leave</a>'"})
	b.click("Leave", "beforeunload")
	b.do("handle_dialog", args{"accept": false}, "Dismissed")
	b.open("/outline.html", "Orders")
}

func tabs(b bot) {
	b.do("close", nil)
	b.open("/live.html")
	b.do("click", args{"target": `link "Popup"`}, "Tab 1 has opened: "+b.site+"/outline.html")
	b.do("tabs", args{"action": "list"}, `"Live" (current)`)
	ref := b.ref(b.do("tabs", args{"action": "select", "index": 1}, "Orders"), "Cancel")
	b.do("tabs", args{"action": "new", "url": b.site + "/form.html"}, "Title")
	b.expect("error/stale_ref", "click", args{"target": ref})
	b.expect("error/no_match", "tabs", args{"action": "select", "index": 3})
	b.do("tabs", args{"action": "close"}, `"Outline" (current)`)
	b.do("click", args{"target": ref}, `Clicked button "Cancel"`)
	if left := b.do("tabs", args{"action": "close"}); strings.Count(left, "\n") != 0 {
		b.t.Fatalf("left open:\n%s", left)
	}
}

func history(b bot) {
	b.open("/outline.html")
	b.open("/live.html")
	b.click("Within", "/live.html#far")
	b.do("navigate_back", nil, `/live.html "Live"`)
	b.do("navigate_back", nil, "Orders")
}

func clipboard(b bot) {
	b.open("/form.html")
	b.do("type", args{"target": "text=Title", "text": "copied"})
	b.do("press_key", args{"key": "Control+a"})
	b.do("press_key", args{"key": "Control+c"})
	b.do("click", args{"target": "text=Note"})
	for _, chord := range []string{"Control+v", "Control+Shift+V", "Meta+KeyV", "Shift+Insert"} {
		b.expect("error/blocked", "press_key", args{"key": chord})
	}
	b.do("click", args{"target": "text=Note", "button": "middle"})
	b.do("evaluate", args{"function": "document.forms[0].note.value"}, `""`)
}

func sandboxed(b bot) {
	b.open("/sandboxed")
	b.do("type", args{"target": "input", "text": "still"})
	b.click("Send", `q="still"`)
}

func challenge(b bot) {
	b.open("/challenge", "HTTP status 401", "Who are you?")
	b.open("/live.html")
	b.do("evaluate", args{"function": "fetch('/challenge').then(r => r.status)"}, "401")
	b.click("Far", "Far pressed")
}
