package hands_test

import (
	"net/http"
	"path/filepath"
)

func drops(b bot) {
	if status, _, err := b.Do(http.MethodPut, "/v1/files/dropped.txt", []byte("inside")); status != http.StatusOK {
		b.t.Fatal(status, err)
	}
	b.open("/drop.html")
	b.expect("error/blocked", "drop", args{"target": "#zone", "paths": []string{filepath.Join(b.t.TempDir(), "outside.txt")}})
	b.expect("error/blocked", "drop", args{"target": "#zone", "data": args{"text/uri-list": "https://a.invalid\r\nfile:///a"}})
	b.do("drop", args{"target": "#zone", "paths": []string{"dropped.txt"}, "data": args{"text/x-note": "hello"}})
	b.do("wait_for", args{"text": "true|hello|dropped.txt|inside"})
	b.expect("error/not_editable", "drop", args{"target": "#plain", "paths": []string{"dropped.txt"}}, "does not accept")
	b.do("drop", args{"target": "textarea", "data": args{"text/plain": "words"}})
	b.do("snapshot", nil, `= "words"`)
}

func media(b bot) {
	b.lacks(b.open("/drop.html"), "In the dark", "On paper")
	b.do("emulate_media", args{"colorScheme": "dark"}, "+ In the dark")
	b.lacks(b.do("emulate_media", args{"media": "print"}, "+ On paper"), "- In the dark")
	b.do("emulate_media", args{"colorScheme": nil, "media": nil}, "- In the dark", "- On paper")
}
