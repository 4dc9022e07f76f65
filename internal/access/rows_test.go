package access_test

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"testing"

	"usher/internal/access"
	"usher/internal/outcome"
	"usher/internal/seal"
)

// swap gives the record named to the ciphertext of the one named from.
const swap = `UPDATE records SET sealed = (SELECT sealed FROM records WHERE kind = $1 AND name = $2) WHERE kind = $1 AND name = $3`

func (w *world) password(agent *access.Agent, id string) error {
	w.server = w.unlocked() // with nothing cached
	p, err := w.server.Authorize(w.Context(), access.Request{Agent: agent, Action: access.SignIn, ID: id})
	if err != nil {
		return err
	}
	run, err := p.Begin(w.Context())
	if err != nil {
		return err
	}
	_, err = run.Secret("password")
	return errors.Join(err, run.End(access.Result{}))
}

func TestEditedRowsCannotRedirectAPassword(t *testing.T) {
	for name, edit := range map[string]func(w *world){
		"another site's policy":   func(w *world) { w.sql(swap, "site", "shop", "bank") },
		"another site's password": func(w *world) { w.sql(swap, "secret", "shop", "bank") },
		"an earlier policy": func(w *world) {
			w.sql(`CREATE TABLE saved AS SELECT sealed FROM records WHERE kind = 'site' AND name = 'bank'`)
			w.apply("bank", `"login_url": "https://moved.invalid/"`)
			w.sql(`UPDATE records SET sealed = (SELECT sealed FROM saved) WHERE kind = 'site' AND name = 'bank'`)
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := onDisk(t)
			w.site("bank")
			w.site("shop")
			bot := w.agent("bot", "bank")
			w.must(w.password(bot, "bank"))
			edit(w)
			err := w.password(bot, "bank")
			w.want(err, outcome.BackendUnavailable)
			same(t, errors.Is(err, seal.ErrBroken), true)

			w.must(w.owner.RemoveSite(t.Context(), "bank")) // the fix that the error names
			w.site("bank")
		})
	}
}

func TestEditedRowsCannotAddAGrant(t *testing.T) {
	w := onDisk(t)
	w.site("bank")
	trusted, bot := w.agent("trusted", "bank"), w.agent("bot")
	w.must(w.password(trusted, "bank"))
	w.sql(swap, "agent", trusted.ID, bot.ID)
	w.want(w.password(bot, "bank"), outcome.PolicyDenied)

	const rehash = `UPDATE agents SET token_hash = $1 WHERE name = 'trusted'`
	w.sql(rehash, access.HashToken("chosen"))
	_, err := w.unlocked().Authenticate("chosen")
	same(t, errors.Is(err, access.ErrUnknownAgent), true)

	// A locked server cannot tell, but the caller gains nothing when it is unlocked.
	w.server = w.locked(access.Options{})
	caller, err := w.server.Authenticate("chosen")
	w.must(err)
	w.sql(rehash, trusted.TokenHash)
	w.must(w.server.Unlock(value("p")))
	w.want(w.try(caller, access.SignIn, "bank"), outcome.PolicyDenied)
}

func TestEditedRowsCannotApprove(t *testing.T) {
	w := onDisk(t)
	w.site("bank", `"approval": "first"`)
	trusted, bot := w.agent("trusted", "bank"), w.agent("bot", "bank")
	w.must(w.answer(w.ask(trusted, "bank"), true))
	w.must(w.password(trusted, "bank"))
	w.ask(bot, "bank")
	w.sql(swap, "approval", trusted.ID, bot.ID)
	same(t, errors.Is(w.password(bot, "bank"), seal.ErrBroken), true)
}

func TestTheFilesHoldNothingButNames(t *testing.T) {
	w := onDisk(t)
	w.site("forge", `"username": "ada-lovelace"`)
	bot := w.agent("bot", "forge")
	w.must(w.submit(bot, "forge", outcome.WrongCredentials))
	w.must(w.server.SaveState(t.Context(), bot, []byte("browser state")))
	files, err := filepath.Glob(filepath.Join(w.home, "*"))
	w.must(err)
	var all []byte
	for _, file := range files {
		data, err := os.ReadFile(file)
		w.must(err)
		all = append(all, data...)
	}
	same(t, bytes.Contains(all, []byte("forge")), true)
	for _, hidden := range []string{"forge password", "forge session", "forge.invalid", "ada-lovelace", "browser state", w.tokens["bot"]} {
		if bytes.Contains(all, []byte(hidden)) {
			t.Errorf("%q is on disk", hidden)
		}
	}
}
