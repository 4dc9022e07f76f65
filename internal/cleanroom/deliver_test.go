package cleanroom

import (
	"testing"
	"time"

	"usher/internal/browser"
	"usher/internal/cdp"
	"usher/internal/page"
)

// A run that is refused also destroys its page, so only here can the field be read afterwards.
func TestThePageScriptRefusesAtTheLastMoment(t *testing.T) {
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	const origin = "https://app.test"
	ctx := t.Context()
	b, err := browser.Launch(ctx, browser.Options{})
	must(err)
	defer b.Close()
	offline, err := b.NewContext(ctx, "")
	must(err)
	for _, c := range []struct {
		onFocus, refused, holds string
		left                    time.Duration
	}{
		{"", "", "secret", time.Hour},
		{"", "timeout", "", -time.Second},
		{"location = '/elsewhere'", "generation_stale", "", time.Hour},
	} {
		id, err := offline.NewTab(ctx)
		must(err)
		tab, err := page.Attach(ctx, b.Root, id, page.Options{Script: script, OnEvent: func(s *cdp.Session, m cdp.Message) {
			var p pausedRequest
			if m.Method == "Fetch.requestPaused" && m.Decode(&p) == nil && p.Request.URL == origin+"/" {
				s.Start("Fetch.fulfillRequest", cdp.Params{
					"requestId": p.ID, "responseCode": 200, "body": []byte(`<input type=password onfocus="` + c.onFocus + `">`),
					"responseHeaders": []cdp.Params{{"name": "Content-Type", "value": "text/html"}},
				})
			}
		}})
		must(err)
		must(tab.Session.Call(ctx, "Fetch.enable", nil, nil))
		must(tab.Navigate(ctx, origin+"/"))
		must(tab.Wait(ctx, func() bool { return tab.Main().State().Parsed }))
		document, err := tab.Main().Document(ctx)
		must(err)
		var got [2]string
		must(document.Call(ctx, `place => {
			const field = document.querySelector("input");
			const { refused } = usherDeliver.insert({ ...place, refs: [usherLook.control(field).ref] }, "secret", true);
			return [refused ?? "", field.value];
		}`, &got, place{Origin: origin, Secure: true, Password: true, Deadline: time.Now().Add(c.left).UnixMilli()}))
		if want := [2]string{c.refused, c.holds}; got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
