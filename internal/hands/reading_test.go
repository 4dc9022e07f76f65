package hands_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"image"
	_ "image/jpeg"
	_ "image/png"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"usher/test/harness"
)

const wantOutline = `navigation "Site"
 * "Home" [e]
 * "Saved" [e] current
h1 "Orders"
 "Anchor" [e]
Two open orders, see
"help" [e]
form "Account"
 textbox "Name" [e] = "Ada"
 textbox "Password" [e] = ••••
 button "Show" [e]
 searchbox "Search" [e] disabled
 checkbox "Remember" [e] checked
 combobox "Size" [e] = "Large" of Small|Large
 textbox "Note" [e] = "one\ntwo"
table
 * Id | Item
 * 7 | Tea
  button "Cancel" [e]
clickable "Card title" [e]
textbox "Editor" [e] = "Draft"
button "More" [e] collapsed
button "Peek" [e]
img "Chart"
"Peak" [e]
a
  b`

func outline(b bot) {
	first := b.open("/outline.html", `/outline.html "Outline"`)
	_, body, _ := strings.Cut(first, "\n")
	if got := regexp.MustCompile(`\[e\d+\]`).ReplaceAllString(body, "[e]"); got != wantOutline {
		b.t.Fatalf("got\n%s\nwant\n%s", got, wantOutline)
	}
	if again := b.do("snapshot", nil); again != first {
		b.t.Fatalf("refs are not stable:\n%s", again)
	}
	b.click("Show", "Nothing on the page has changed")
	b.do("evaluate", args{"function": "pw.type + pw.value"}, "texthunter2-secret")
	b.lacks(b.do("snapshot", nil)+b.do("read_text", args{"target": "#pw"}), "hunter2")

	b.do("click", args{"target": b.ref(first, "Peak")}, "/outline.html#peak")
	b.lacks(b.do("snapshot", args{"target": "table", "boxes": true}, "Cancel", "[box="), "Orders")
	b.lacks(b.do("snapshot", args{"depth": 2}, `form "Account" [e`), "Password")
	b.open("/outline.html")
	b.expect("error/stale_ref", "click", args{"target": b.ref(first, "Show")})
}

const wantOddOutline = `button "In a portal" [e]
button "Menu item" [e]
button "Two roles" [e]
button "Styled" [e]
iframe [e]
 Embedded
table
 * | Mon | Tue
 * Ada | | off
button "Pay" (e1)
* "ada" [e]
 opened today by us
"Write" [e]
clickable "Rename" [e]
region "Basket"
 ~~$5~~ $4
 button "trash-can" [e]
iframe [e]
 Apart
button "Star" [e]
iframe [e]
 (loads when it is in view; browser_hover scrolls to it)`

func oddOutline(b bot) {
	b.open("/odd.html")
	b.do("wait_for", args{"text": "Embedded"})
	b.do("wait_for", args{"text": "Apart"})
	_, body, _ := strings.Cut(b.do("snapshot", nil), "\n")
	if got := regexp.MustCompile(`\[e\d+\]`).ReplaceAllString(body, "[e]"); got != wantOddOutline {
		b.t.Fatalf("got\n%s\nwant\n%s", got, wantOddOutline)
	}
	b.expect("error/blocked", "click", args{"target": "text=Write"}, "mailto:")
	b.do("click", args{"target": "text=Rename", "doubleClick": true}, "Renaming")
	b.do("hover", args{"target": "[loading=lazy]"})
	b.do("wait_for", args{"text": "plain words"})
}

func longPage(b bot) {
	const rows = 1500
	all := b.open(fmt.Sprint("/rows?n=", rows), "[Page 1 of 2.")
	all += b.do("snapshot", args{"page": 2})
	if got := len(regexp.MustCompile(`("Open|button "Mark) \d+" \[e\d+\]`).FindAllString(all, -1)); got != 2*rows {
		b.t.Fatalf("%d controls of %d", got, 2*rows)
	}
	b.expect("error/no_match", "snapshot", args{"page": 3})
	if changed := b.do("click", args{"target": b.ref(all, "Mark 1400")}, `+ button "Done 1400"`); len(changed) > 200 {
		b.t.Fatalf("one change took %d bytes:\n%s", len(changed), changed)
	}
	b.do("find", args{"text": "row 1234"}, "Matching lines: 1", `"Mark 1234"`)
	b.lacks(b.do("find", args{"regex": `/row 12\d$/i`, "maxResults": 1}, "Matching lines: 10", "Row 120"), "Row 125")

	// The first and the last row count together.
	b.do("evaluate", args{"function": `() => { let n = 0; const rows = document.querySelector("table").rows;
		const tick = () => rows[0].cells[0].textContent = rows[rows.length - 1].cells[0].textContent = "Tick " + ++n;
		tick(); setInterval(tick, 20) }`})
	tick := func(page int) string {
		return regexp.MustCompile(`Tick \d+`).FindString(b.do("snapshot", args{"page": page}, "Tick"))
	}
	first := tick(1)
	if second := tick(2); second != first {
		b.t.Fatalf("page 1 is of %s, and page 2 of %s", first, second)
	}
	harness.Eventually(b.t, "a page that is asked for alone to be new", func() bool { return tick(2) != first })
}

func frames(b bot) {
	page := b.open("/frames.html")
	b.do("click", args{"target": b.ref(page, "Open")}, "open pressed true")
	b.do("click", args{"target": b.ref(page, "Closed")}, "closed pressed true")
	for _, who := range []string{"Cross", "Same", "Cross"} {
		b.do("type", args{"target": b.ref(page, who+" field"), "text": "one"})
		b.do("click", args{"target": b.ref(page, who+" button")}, who+" pressed true one")
		b.do("type", args{"target": "text=" + who + " field", "text": "two"})
		b.click(who+" button", who+" pressed true two")
	}
	b.do("evaluate", args{"target": b.ref(page, "Cross button"), "function": "el => who + el.tagName"}, `"CrossBUTTON"`)
	b.do("read_text", nil, "Open", "closed pressed", "Same pressed", "Cross pressed")
	b.do("evaluate", args{"function": "cross.remove()"})
	b.expect("error/stale_ref", "click", args{"target": b.ref(page, "Cross button")})
}

func selectors(b bot) {
	ref := b.ref(b.open("/outline.html"), "Cancel")
	for _, target := range []string{
		ref, "[" + ref + "]", "ref=" + ref, "td button", "css=td button", "text=cancel", "//td/button", `button "Cancel"`,
		`role=button[name="Cancel"]`, `getByRole('button', { name: 'Cancel' })`, `button:has-text("Canc")`,
		`"Cancel"`, `getByText('Canc')`, `getByText('Cancel', { exact: true })`, `getByTestId('cancel')`, `locator('td button')`,
		`button:text("Cancel")`, "table >> text=Cancel", "tr >> nth=-1 >> button",
	} {
		b.do("read_text", args{"target": target}, "Cancel")
	}
	b.expect("error/bad_selector", "click", args{"target": "a[["})
}

func reading(b bot) {
	b.open("/outline.html")
	b.lacks(b.do("read_text", nil, "Two open orders, see help.", "7\tTea"), "not-shown", "hunter2")
	b.do("read_text", args{"filename": "page.txt"}, "Saved to")
	if saved, _ := os.ReadFile(filepath.Join(b.FilesDir, "page.txt")); !bytes.Contains(saved, []byte("Two open orders")) {
		b.t.Fatalf("page.txt holds %q", saved)
	}
	b.expect("error/blocked", "read_text", args{"filename": "../page.txt"}, "not in this agent's folder")
}

func evaluate(b bot) {
	b.open("/live.html")
	for source, want := range map[string]string{
		"() => typeof say":             `"function"`,
		"async () => ({a: [1, null]})": `{"a":[1,null]}`,
		"function () { return NaN }":   "NaN",
		"document.title;":              `"Live"`,
		"() => {} // nothing":          "undefined",
	} {
		if got := b.do("evaluate", args{"function": source}); got != want {
			b.t.Errorf("%s: got %s, want %s", source, got, want)
		}
	}
	b.expect("error/script_error", "evaluate", args{"function": "() => { throw new Error('mine') }"}, "Error: mine")
	b.expect("error/script_error", "evaluate", args{"function": "() => {"}, "SyntaxError")
	b.do("evaluate", args{"function": "'é'.repeat(40000)"}, "[Cut at 50000 of 80002 bytes")
	b.do("evaluate", args{"function": "alert('held')"}, `alert "held"`)
	b.do("handle_dialog", args{"accept": true})
}

func screenshots(b bot) {
	b.open("/live.html")
	take := func(a args) (image.Config, string) {
		var shot struct{ Image []byte }
		if err := json.Unmarshal(b.Want("ok", "browser_take_screenshot", a).Raw, &shot); err != nil {
			b.t.Fatal(err)
		}
		size, format, err := image.DecodeConfig(bytes.NewReader(shot.Image))
		if err != nil {
			b.t.Fatal(err)
		}
		return size, format
	}
	b.do("resize", args{"width": 600, "height": 400})
	if size, format := take(nil); size.Width != 600 || size.Height != 400 || format != "png" {
		b.t.Errorf("the viewport is a %s of %v", format, size)
	}
	if size, _ := take(args{"fullPage": true}); size.Height < 3000 {
		b.t.Errorf("the page is %v", size)
	}
	if size, format := take(args{"target": "#bin", "type": "jpeg"}); size.Height != 50 || format != "jpeg" {
		b.t.Errorf("the element is a %s of %v", format, size)
	}
	b.do("take_screenshot", args{"filename": "shot.png"}, filepath.Join(b.FilesDir, "shot.png"))
	b.do("close", nil, "No tab is open")
}

func lists(b bot) {
	b.open("/live.html")
	b.click("Noise")
	b.click("Noise") // the second request carries the cookie that the first one set
	b.lacks(b.do("console_messages", nil, "[warning] careful {n: 1}", "[error] TypeError"), "detail")
	b.lacks(b.do("console_messages", args{"level": "error"}), "careful")
	b.do("console_messages", args{"level": "debug"}, "detail")

	b.do("network_requests", nil, "/live.html => 200")
	listed := strings.Split(b.do("network_requests", args{"filter": "priv.te"}, "POST"), "\n")
	for _, line := range listed {
		index := json.Number(line[:strings.Index(line, ".")])
		b.lacks(b.do("network_request", args{"index": index}, "Authorization: (withheld)", "Content-Length: 5"), "page-token", "cookie-value")
		b.do("network_request", args{"index": index, "part": "request-body"}, "sent")
	}
	if len(listed) != 2 {
		b.t.Fatalf("listed %q", listed)
	}
	b.open("/outline.html")
	b.lacks(b.do("network_requests", nil)+b.do("console_messages", nil), "/private", "careful")
	b.do("network_requests", args{"all": true}, "/private")
	b.do("console_messages", args{"all": true}, "careful")
}
