//go:build stress && linux

package stress

import (
	"errors"
	"flag"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"usher/internal/seal"
	"usher/internal/secret"
	"usher/internal/vault"
	"usher/test/fixture"
	"usher/test/harness"
)

const (
	block          = 4 << 10
	seedOrPassword = "JBSWY3DPEHPK3PXPJBSWY3DP"
)

// namesTheCause matches the system's words for a full disk, and usher's.
var namesTheCause = regexp.MustCompile(`no space left on device|disk is full`)

// disk is a small file system of the test's own.
type disk struct {
	t   *testing.T
	dir string
}

func mount(t *testing.T, dir string) disk {
	check(t, os.MkdirAll(dir, 0o700))
	check(t, syscall.Mount("tmpfs", dir, "tmpfs", 0, "size=32m,mode=700"))
	t.Cleanup(func() { check(t, syscall.Unmount(dir, syscall.MNT_DETACH)) })
	return disk{t, dir}
}

// leave fills the disk up to its last few blocks.
func (d disk) leave(blocks int) {
	filler, err := os.Create(filepath.Join(d.dir, "filler"))
	check(d.t, err)
	defer filler.Close()
	size, err := filler.Write(make([]byte, 32<<20+1))
	if !errors.Is(err, syscall.ENOSPC) {
		d.t.Fatalf("the disk did not fill: %v", err)
	}
	check(d.t, filler.Truncate(int64(max(0, size-blocks*block))))
}

func (d disk) free() { check(d.t, os.Remove(filepath.Join(d.dir, "filler"))) }

// squeeze tries something with no room, and then with more and more until it works.
// Verify runs after each try, with room again.
func (d disk) squeeze(try func() (worked bool), verify func(worked bool)) {
	for blocks, failures := 0, 0; ; blocks, failures = blocks+2+blocks/8, failures+1 {
		d.leave(blocks)
		worked := try()
		d.free()
		verify(worked)
		if worked && failures == 0 || blocks > 4096 {
			d.t.Fatalf("with %d blocks free, it worked: %v", blocks, worked)
		}
		if worked {
			d.t.Logf("failed at %d sizes, and worked with %d KiB free", failures, blocks*block>>10)
			return
		}
	}
}

// command squeezes a command, whose every failure must name the cause.
func (d disk) command(u *harness.Usher, stdin string, args []string, verify func(worked bool)) {
	d.squeeze(func() bool {
		out := u.Try(stdin, args...)
		if out.Code != 0 && (out.Code != 1 || !namesTheCause.MatchString(out.Stderr) || strings.Count(out.Stderr, "\n") != 1) {
			d.t.Errorf("exit %d: %.500s", out.Code, out.Stderr)
		}
		return out.Code == 0
	}, verify)
}

// inOwnMounts runs the test again where it may mount, and where no mount outlives it.
// It reports whether this is that run.
func inOwnMounts(t *testing.T) bool {
	const mark = "STRESS_OWN_MOUNTS"
	if os.Getenv(mark) != "" {
		return true
	}
	harness.Binary(t)
	_, subtests, _ := strings.Cut(flag.Lookup("test.run").Value.String(), "/")
	cmd := exec.Command("unshare", "--map-root-user", "--mount", os.Args[0], "-test.v", "-test.run=^"+t.Name()+"$/"+subtests)
	cmd.Env, cmd.Stdout, cmd.Stderr = append(os.Environ(), mark+"=1"), os.Stdout, os.Stderr
	check(t, harness.Start(cmd))
	check(t, cmd.Wait())
	return false
}

// onSmallDisk returns an installation whose home is a disk that can be filled.
func onSmallDisk(t *testing.T) (*harness.Usher, disk, contents) {
	u := harness.Bare(t)
	d := mount(t, u.Home)
	t.Cleanup(u.Stop) // before the disk goes
	check(t, vault.Init(t.Context(), u.Home, secret.New([]byte(harness.Passphrase)), seal.Cheap))
	u.Run("import", newExport(u, "earlier", 100).path)
	return u, d, open(t, u.Home, harness.Passphrase)
}

func TestFullDisk(t *testing.T) {
	if !inOwnMounts(t) {
		return
	}
	for _, args := range [][]string{
		{"site", "add", "new", "--url", "https://new.example/login"}, {"secret", "set", "earlier-0", "totp"}, {"agent", "add", "bot"},
	} {
		t.Run(args[0]+"-"+args[1], func(t *testing.T) {
			u, d, held := onSmallDisk(t)
			d.command(u, seedOrPassword, args, func(worked bool) {
				before := len(held)
				if held.reread(t, u); worked != (len(held) > before) {
					t.Fatalf("it worked: %v, and added %d rows", worked, len(held)-before)
				}
			})
		})
	}

	t.Run("import", func(t *testing.T) {
		u, d, held := onSmallDisk(t)
		file := newExport(u, "new", 200)
		d.command(u, "", []string{"import", file.path}, func(worked bool) {
			if held.reread(t, u); file.in(t, held) != worked {
				t.Fatalf("the command and the vault disagree; it worked: %v", worked)
			}
		})
	})

	t.Run("passphrase", func(t *testing.T) {
		u, d, held := onSmallDisk(t)
		passphrases := map[bool]string{false: harness.Passphrase, true: "the new passphrase"}
		d.command(u, passphrases[true], []string{"passphrase", "change"}, func(worked bool) { held.become(t, open(t, u.Home, passphrases[worked])) })
	})

	t.Run("backup", func(t *testing.T) {
		u, d, held := onSmallDisk(t)
		path, elsewhere, copied := filepath.Join(u.Home, "backup"), harness.Bare(t), held
		u.Run("backup", path)
		d.command(u, "", []string{"backup", path}, func(bool) {
			elsewhere.Run("restore", "--replace", path)
			copied.reread(t, elsewhere)
			held.reread(t, u)
		})
	})

	t.Run("restore", func(t *testing.T) {
		u, d, held := onSmallDisk(t)
		path := u.File("backup", "")
		u.Run("backup", path)
		d.command(u, "", []string{"restore", "--replace", path}, func(bool) { held.reread(t, u) })
	})

	for shape, call := range map[string]struct{ tool, key, success string }{
		"named-host": {"request_fill", "binding_id", "filled"},
		"signup":     {"begin_credential_registration", "site_id", "registered"},
	} {
		t.Run(call.tool, func(t *testing.T) {
			u, d, held := onSmallDisk(t)
			bot, sites := u.AddAgent("bot"), map[string]*fixture.Site{}
			u.Serve()
			var id string
			next := func() {
				id = fmt.Sprint("try", len(sites))
				sites[id] = start(t, shape)
				sites[id].AddTo(u, id)
				u.Run("agent", "grant", bot.Name, id)
			}
			next()
			d.squeeze(func() bool {
				logged := len(u.Logs())
				got := bot.Call(call.tool, harness.Args{call.key: id})
				if got.Status != call.success {
					if got.String() != "error/backend_unavailable" {
						t.Errorf("%s: %s", id, got)
					}
					harness.Eventually(t, "the log to name the cause", func() bool { return namesTheCause.MatchString(u.Logs()[logged:]) })
				}
				// Read while the disk is still full, since a row that waited is written once there is room.
				held.reread(t, u)
				return got.Status == call.success
			}, func(worked bool) {
				s := sites[id]
				audited := slices.ContainsFunc(slices.Collect(maps.Values(held)), func(row string) bool {
					return strings.HasPrefix(row, "sign_") && strings.Contains(row, " "+id+" ")
				})
				if s.Submissions() > 0 && !audited {
					t.Errorf("%s: a password was typed with no audit row", id)
				}
				if accepted := s.PasswordOf(s.Username); accepted != "" && held.password(id) != accepted {
					t.Errorf("%s: the site has %q and the vault %q", id, accepted, held.password(id))
				}
				if !worked {
					next()
				}
			})
			for id, s := range sites {
				if held[id+"/password"] == "" {
					bot.Want(call.success, call.tool, harness.Args{call.key: id})
				}
				signInAfresh(bot, s, id)
			}
		})
	}

	t.Run("temp", func(t *testing.T) {
		u, s := harness.New(t), start(t, "named-host")
		d := mount(t, u.Temp)
		t.Cleanup(u.Stop)
		s.AddTo(u, "app")
		bot := u.AddAgent("bot", "app")
		for _, blocks := range []int{0, 1, 4, 16, 64, 256, 1024} {
			u.Serve()
			d.leave(blocks)
			logged := len(u.Logs())
			s.KillSessions()
			got := bot.Fill("app")
			d.free()
			t.Logf("with %d KiB free: %s", blocks*block>>10, got)
			if got.Status == "filled" && (blocks == 0 || !greeted(t, bot, s)) || got.Status != "filled" && got.Status != "error" {
				t.Errorf("the answer was %s", got)
			}
			signInAfresh(bot, s, "app")
			u.Stop()
			if log := u.Logs()[logged:]; got.Status != "filled" && !namesTheCause.MatchString(log) {
				t.Errorf("the log does not name the cause:\n%s", log)
			}
		}
	})
}
