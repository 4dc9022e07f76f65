package hands_test

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"

	"usher/web"
)

// The parser of targets runs in the page, out of reach of Go's fuzzer, so it is given
// random ones there. Each must name an element, or get a reason from the closed set.
func oddTargets(b bot) {
	pieces := []string{"text=", "role=", "xpath=", "css=", "nth=", "ref=", "getByRole(", "getByText(", "locator(", ":has-text(", "name=",
		" >> ", "textbox", "p", "#zone", "//", "e1", "f1", "-1", "[", "]", "(", ")", `"`, "'", `\`, " ", "\n", "\x00", "*", ","}
	targets := make([]string, 5000)
	for i := range targets {
		for range 1 + rand.N(8) {
			targets[i] += pieces[rand.N(len(pieces))]
		}
	}
	list, _ := json.Marshal(targets)
	b.open("/drop.html")
	b.do("evaluate", args{"format": "string", "function": fmt.Sprintf(`() => { %s
		const named = (found) => found instanceof Element && usherRefs.find(usherRefs.refOf(found)) === found;
		const refused = (found) => /^(no_match|bad_selector|ambiguous|stale_ref)$/.test(found.reason);
		const answers = %s.map((target) => [target, usherRefs.find(target)]);
		const odd = answers.filter(([, found]) => !named(found) && !refused(found));
		return 'some named: ' + answers.some(([, found]) => named(found)) + ', odd: ' + JSON.stringify(odd);
	}`, web.Script("dom", "roles", "refs"), list)}, "some named: true, odd: []")
}
