package session

import (
	"slices"
	"testing"

	"usher/internal/access"
	"usher/internal/cleanroom"
	"usher/internal/site"
	"usher/internal/vault"
)

func TestAProvidersPinHoldsThroughVia(t *testing.T) {
	report := cleanroom.Report{Session: &cleanroom.Session{}, Forms: cleanroom.Fingerprints{"password": {Path: "/login"}}}
	for _, pin := range []bool{false, true} {
		job := cleanroom.Job{Site: &site.Site{ID: "app", Via: "id"}, Account: &site.Site{ID: "id", PinForm: pin}}
		_, blobs := toStore(job, report, nil, false)
		if pinned := slices.ContainsFunc(blobs, func(b access.Blob) bool { return b.Kind == vault.Form }); pinned != pin {
			t.Errorf("the provider has pin_form %v, and the form is pinned: %v", pin, pinned)
		}
	}
}
