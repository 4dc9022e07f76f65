package vault

import (
	"crypto/rand"
	"fmt"

	"usher/internal/store"
)

// BlobKind is a kind of opaque data that is kept with a site.
type BlobKind string

// The kinds of blob.
const (
	Session  BlobKind = "session"   // the app's state, shared or one agent's
	Provider BlobKind = "provider"  // identity-provider and "remember this device" state
	Probe    BlobKind = "probe"     // how to tell a live session from a dead one
	Form     BlobKind = "form"      // the pinned login form
	TOTPStep BlobKind = "totp_step" // the last one-time code that was used
	Status   BlobKind = "status"    // the last run's outcome
	Handed   BlobKind = "handed"    // the hosts whose state an agent was given
)

// Occasion is something that makes some of a site's blobs untrue.
type Occasion uint8

// The occasions.
const (
	OnLogout      Occasion = 1 << iota
	OnReset                // a person lifts a refusal
	OnNewLogin             // the login URL or the session rules changed
	OnNewIdentity          // see SameIdentity
)

var blobKinds = map[BlobKind]struct {
	dropped    Occasion
	onProvider bool
}{
	Session:  {dropped: OnLogout | OnNewIdentity},
	Provider: {dropped: OnLogout | OnNewIdentity, onProvider: true},
	Probe:    {dropped: OnReset | OnNewLogin | OnNewIdentity},
	Form:     {dropped: OnReset | OnNewLogin | OnNewIdentity},
	TOTPStep: {onProvider: true},
	Status:   {dropped: OnNewIdentity},
	Handed:   {},
}

// OnProvider reports whether a site with `via` keeps this kind with its provider.
func (k BlobKind) OnProvider() bool { return blobKinds[k].onProvider }

// BlobRow is the place of a site's blob. Agent is an agent's id, or "" for the copy that all share.
func BlobRow(e *Entry, kind BlobKind, agent string) Row {
	if _, ok := blobKinds[kind]; !ok {
		panic(fmt.Sprintf("vault: %q is not in blobKinds, so nothing would ever remove it", kind))
	}
	return Row{Person: e.Person, Kind: string(kind), Name: e.Site.ID, Part: agent}
}

// Drop removes the blobs that an occasion makes untrue.
func (v *Vault) Drop(tx *store.Tx, e *Entry, on Occasion) error {
	for kind, rule := range blobKinds {
		if rule.dropped&on == 0 {
			continue
		}
		if err := Clear(tx, e.Person, string(kind), e.Site.ID); err != nil {
			return err
		}
	}
	next := *e
	if blobKinds[Session].dropped&on != 0 {
		next.Epoch = rand.Text()
	}
	return v.saveEntry(tx, &next)
}

// DropAgent removes an agent's own blobs from every site.
func DropAgent(tx *store.Tx, person, agent string) error {
	for kind := range blobKinds {
		if _, err := tx.Exec(`DELETE FROM records WHERE person = $1 AND kind = $2 AND part = $3`, person, string(kind), agent); err != nil {
			return err
		}
	}
	return nil
}
