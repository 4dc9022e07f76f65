package browser

import (
	"encoding/json/v2"
	"encoding/pem"
	"net/netip"
	"os"
	"path/filepath"
	"slices"

	"usher/internal/disk"
)

const profilePrefix = "usher-profile-"

// Anchor is a private certificate authority, trusted for no public host but those named.
type Anchor struct {
	PEM   string
	Hosts []string // names, which include their subdomains, or addresses
}

// newProfile makes a browser's scratch folder. Contexts are off the record, so it
// never holds a cookie, a form value or a page.
func newProfile(anchors []Anchor) (*disk.Scratch, error) {
	profile, err := disk.NewScratch(os.TempDir(), profilePrefix)
	if err != nil {
		return nil, err
	}
	if err := writePreferences(profile.Dir, anchors); err != nil {
		profile.Remove()
		return nil, err
	}
	return profile, nil
}

func crashDir(profile string) string { return filepath.Join(profile, "crashes") }

func writePreferences(profile string, anchors []Anchor) error {
	type object = map[string]any
	preferences, err := json.Marshal(object{
		"credentials_enable_service":    false,
		"credentials_enable_autosignin": false,
		"profile":                       object{"password_manager_leak_detection": false},
		"autofill":                      object{"profile_enabled": false, "credit_card_enabled": false},
		"safebrowsing":                  object{"enabled": false},
		"search":                        object{"suggest_enabled": false},
		"alternate_error_pages":         object{"enabled": false},
		"net":                           object{"network_prediction_options": 2},
		// No script can click through a certificate warning, or reach the PDF viewer, which is an extension.
		"ssl":     object{"error_override_allowed": false},
		"plugins": object{"always_open_pdf_externally": true},
		// Chromium would open a dropped file as a page, and start the desktop's program for the rest without asking.
		"policy":       object{"url_blocklist": []string{"file://*", "mailto:*", "news:*", "snews:*"}},
		"certificates": object{"ca_certificates_with_constraints": constrained(anchors)},
	})
	if err != nil {
		return err
	}
	inner := filepath.Join(profile, "Default")
	if err := os.Mkdir(inner, 0o700); err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(inner, "Preferences"), preferences, 0o600)
}

// A constraint must cover every name in a certificate, and an intranet's usually
// lists its local names and addresses too. No public site can have one of these.
var (
	privateNames  = []string{"localhost", "localdomain", "local", "lan", "internal", "intranet", "home", "home.arpa", "corp", "test"}
	privateRanges = []string{"127.0.0.0/8", "10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16", "100.64.0.0/10", "::1/128", "fc00::/7"}
)

type constrainedCA struct {
	Certificate []byte `json:"certificate"`
	Constraints struct {
		Names []string `json:"permitted_dns_names"`
		CIDRs []string `json:"permitted_cidrs"`
	} `json:"constraints"`
}

// constrained puts anchors in the form of Chromium's CACertificatesWithConstraints
// policy, under which it verifies chains and names as for any other authority.
func constrained(anchors []Anchor) []constrainedCA {
	var all []constrainedCA
	for _, anchor := range anchors {
		var ca constrainedCA
		ca.Constraints.Names, ca.Constraints.CIDRs = slices.Clone(privateNames), slices.Clone(privateRanges)
		for _, host := range anchor.Hosts {
			if addr, err := netip.ParseAddr(host); err == nil {
				ca.Constraints.CIDRs = append(ca.Constraints.CIDRs, netip.PrefixFrom(addr, addr.BitLen()).String())
			} else {
				ca.Constraints.Names = append(ca.Constraints.Names, host)
			}
		}
		for block, rest := pem.Decode([]byte(anchor.PEM)); block != nil; block, rest = pem.Decode(rest) {
			ca.Certificate = block.Bytes
			all = append(all, ca)
		}
	}
	return all
}
