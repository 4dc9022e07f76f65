//go:build stress && linux

package stress

import (
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"usher/internal/vault"
	"usher/test/fixture"
	"usher/test/harness"
)

// killer kills one kind of work at random moments, and keeps what the vault must still hold.
type killer struct {
	*harness.Usher
	t      *testing.T
	random *rand.Rand
	held   contents
	span   time.Duration // about as long as the work takes
	round  int
	landed int
	left   map[string]int // how many kills left each state
}

func TestKills(t *testing.T) {
	for _, work := range []struct {
		name string
		run  func(*killer)
	}{
		{"sign-up", killSignUps}, {"capture", killCaptures}, {"import", killImports}, {"passphrase", killPassphraseChanges},
		{"backup", killBackups}, {"restore", killRestores},
	} {
		t.Run(work.name, func(t *testing.T) {
			k := &killer{Usher: harness.New(t), t: t, random: rand.New(rand.NewPCG(*seed, 0)), left: map[string]int{}}
			k.Run("import", newExport(k.Usher, "earlier", 100).path)
			k.held.reread(t, k.Usher)
			work.run(k)
			t.Logf("%d kills in work of about %v left: %v", k.landed, k.span.Round(time.Millisecond), k.left)
		})
	}
}

// more starts a round. A kill that came after the work had ended does not count.
func (k *killer) more() bool {
	k.round++
	return k.landed < (*kills+3)/4
}

// interrupt calls kill at a random moment of work, or else just after it. It reports
// whether the work said that it was done. The first round only measures.
func (k *killer) interrupt(work func() bool, kill func()) (done bool) {
	moment := harness.Patience
	if k.span > 0 {
		// The later of two, since work begins by reading and ends by writing.
		moment = time.Duration(max(k.random.Int64N(int64(k.span)), k.random.Int64N(int64(k.span))))
	}
	began, result := time.Now(), make(chan bool, 1)
	go func() { result <- work() }()
	select {
	case done = <-result:
		k.span = time.Since(began)
		if kill(); !done {
			k.t.Fatal("the work failed before it was killed")
		}
	case <-time.After(moment):
		kill()
		if done = <-result; !done {
			k.landed++
		}
		k.span += k.span / 20 // or one quick run would keep every later kill from the work's end
	}
	return done
}

func (k *killer) note(done bool, state string) {
	if !done {
		k.left[state]++
	}
}

// command interrupts an owner's command.
func (k *killer) command(stdin string, args ...string) (done bool) {
	cmd := k.Command(context.Background(), args...)
	cmd.Stdin, cmd.Stderr = strings.NewReader(stdin), new(strings.Builder)
	check(k.t, harness.Start(cmd))
	return k.interrupt(func() bool {
		if err := cmd.Wait(); cmd.ProcessState.ExitCode() > 0 {
			k.t.Errorf("%v: %v: %s", args, err, cmd.Stderr)
		}
		return cmd.ProcessState.Success()
	}, func() { _ = cmd.Process.Kill() })
}

// calls kills the server in a tool's call on a new site each round. In the end
// each call is made again, and must work.
func (k *killer) calls(shape, tool, success, suffix string, judge func(s *fixture.Site, id string, done bool), again func(bot *harness.Agent, s *fixture.Site, id string)) {
	known := start(k.t, "named-host")
	known.AddTo(k.Usher, "known")
	bot, sites := k.AddAgent("bot", "known"), map[string]*fixture.Site{}
	for k.more() {
		s, id := start(k.t, shape), fmt.Sprint("round", k.round)
		s.Policy += s.CapturePolicy(id + "-key")
		s.AddTo(k.Usher, id)
		k.Run("agent", "grant", bot.Name, id)
		sites[id] = s
		k.Serve()
		signInAfresh(bot, known, "known") // so that the kills are not spent on the browsers' start
		done := k.interrupt(func() bool {
			got, _ := bot.Try(tool, harness.Args{"site_id": id + suffix})
			return got.Status == success
		}, k.Kill)
		k.held.reread(k.t, k.Usher)
		judge(s, id, done)
	}
	k.Serve()
	for id, s := range sites {
		again(bot, s, id)
	}
	k.Stop()
	k.held.reread(k.t, k.Usher)
	k.wantOnly(k.Temp)
}

// wantOnly fails the test if a folder holds anything that matches none of the patterns.
func (k *killer) wantOnly(dir string, patterns ...string) {
	k.t.Helper()
	entries, err := os.ReadDir(dir)
	check(k.t, err)
	entries = slices.DeleteFunc(entries, func(e os.DirEntry) bool {
		return slices.ContainsFunc(patterns, func(pattern string) bool {
			matches, _ := filepath.Match(pattern, e.Name())
			return matches
		})
	})
	if len(entries) > 0 {
		k.t.Errorf("the kills left %d things in %s: %.300s", len(entries), dir, fmt.Sprint(entries))
	}
}

func killSignUps(k *killer) {
	k.calls("signup", "begin_credential_registration", "registered", "", func(s *fixture.Site, id string, done bool) {
		kept, accepted := k.held.password(id), s.PasswordOf(fixture.NewUser)
		switch {
		case accepted != "" && kept != accepted || done && accepted == "":
			k.t.Fatalf("%s: the site has %q and the vault %q", id, accepted, kept)
		case accepted != "":
			k.note(done, "an account and its password")
		case kept != "":
			k.note(done, "a pending password")
		default:
			k.note(done, "nothing")
		}
	}, func(bot *harness.Agent, s *fixture.Site, id string) {
		if k.held[id+"/password"] == "" {
			bot.Want("registered", "begin_credential_registration", harness.Args{"site_id": id})
		}
		signInAfresh(bot, s, id)
	})
}

func killCaptures(k *killer) {
	k.calls("named-host", "begin_credential_capture", "captured", "-key", func(s *fixture.Site, id string, done bool) {
		kept := k.held[id+"/"+vault.CaptureSlot(id+"-key")]
		switch {
		case slices.Contains(s.Keys(), kept):
			k.note(done, "the key")
		case kept != "" || done:
			k.t.Fatalf("%s: the site made %q and the vault has %q", id, s.Keys(), kept)
		case len(s.Keys()) > 0:
			k.note(done, "an unread key at the site")
		default:
			k.note(done, "nothing")
		}
	}, func(bot *harness.Agent, _ *fixture.Site, id string) {
		bot.Want("captured", "begin_credential_capture", harness.Args{"site_id": id + "-key"})
		if got := bot.Get(id+"-key", "/api/me"); !strings.Contains(got.Body, fixture.User) {
			k.t.Errorf("%s: its key got %s", id, got.Raw)
		}
	})
}

func killImports(k *killer) {
	for k.more() {
		file := newExport(k.Usher, fmt.Sprint("round", k.round), 200)
		done := k.command("", "import", file.path)
		k.held.reread(k.t, k.Usher)
		imported := file.in(k.t, k.held)
		if done && !imported {
			k.t.Fatal("an import that succeeded left nothing")
		}
		k.note(done, map[bool]string{true: "all", false: "nothing"}[imported])
		if k.round%10 == 0 {
			k.Run("import", file.path)
			if k.held.reread(k.t, k.Usher); !file.in(k.t, k.held) {
				k.t.Fatal("importing again left nothing")
			}
		}
	}
}

func killPassphraseChanges(k *killer) {
	for current := harness.Passphrase; k.more(); {
		next := fmt.Sprint("the passphrase of round ", k.round)
		done := k.command(next+"\n", "passphrase", "change")
		byOld, byNew := open(k.t, k.Home, current), open(k.t, k.Home, next)
		switch {
		case byOld != nil && (byNew != nil || done):
			k.t.Fatal("the old passphrase still opens the vault")
		case byOld != nil:
			k.held.become(k.t, byOld)
			k.note(done, "the old one")
		default:
			k.held.become(k.t, byNew)
			k.note(done, "the new one")
			current = next
			k.Env = append(k.Env, "USHER_PASSPHRASE_FILE="+k.File("passphrase", next))
		}
	}
}

func killBackups(k *killer) {
	path, elsewhere := k.File("backup", ""), harness.Bare(k.t)
	for k.more() {
		before, err := os.ReadFile(path)
		check(k.t, err)
		done := k.command("", "backup", path)
		k.held.reread(k.t, k.Usher)
		after, err := os.ReadFile(path)
		check(k.t, err)
		k.note(done, map[bool]string{true: "the old file", false: "the new file"}[slices.Equal(before, after)])
		elsewhere.Run("restore", "--replace", path)
		if open(k.t, elsewhere.Home, harness.Passphrase).password("earlier-99") == "" {
			k.t.Fatal("the backup lacks a password")
		}
	}
	k.Run("backup", path)
	k.wantOnly(filepath.Dir(path), filepath.Base(path))
	k.wantOnly(k.Home, "usher.db*")
}

func killRestores(k *killer) {
	path := k.File("backup", "")
	k.Run("backup", path)
	for k.more() {
		k.AddSite("later", "https://later.example/login", "ada", fixture.Password)
		done := k.command("", "restore", "--replace", path)
		now, held := open(k.t, k.Home, harness.Passphrase), k.held
		held.become(k.t, now)
		if now["later"] == "" {
			k.note(done, "the backup")
			continue
		}
		if done {
			k.t.Fatal("a restore that succeeded changed nothing")
		}
		k.note(done, "the old vault")
		k.Run("site", "rm", "later")
	}
	k.Run("restore", "--replace", path)
	k.wantOnly(k.Home, "usher.db*", "replaced-*", "control.*")
}
