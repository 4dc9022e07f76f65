package store

import (
	"database/sql"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/goleak"
	"pgregory.net/rapid"

	"usher/test/postgres"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(postgres.Main{M: m}) }

// onBoth runs a test on each kind of database. Each call of open is another process's view of the same one.
func onBoth(t *testing.T, test func(t *testing.T, open func() (*DB, error))) {
	t.Run("sqlite", func(t *testing.T) {
		path := filepath.Join(t.TempDir(), "db")
		test(t, func() (*DB, error) { return Open(t.Context(), path) })
	})
	t.Run("postgres", func(t *testing.T) {
		url := postgres.Database(t)
		test(t, func() (*DB, error) { return OpenPostgres(t.Context(), url) })
	})
}

func opened(t *testing.T) func(*DB, error) *DB {
	return func(db *DB, err error) *DB {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = db.Close() })
		return db
	}
}

func write(t *testing.T, db *DB, f func(*Tx) error) {
	t.Helper()
	if err := db.Write(t.Context(), f); err != nil {
		t.Fatal(err)
	}
}

func TestFilesAreThisUsersAlone(t *testing.T) {
	path := filepath.Join(t.TempDir(), "an odd ?name#%41", "db")
	write(t, opened(t)(Open(t.Context(), path)), func(tx *Tx) error { return tx.Log(Event{}) })
	for name, want := range map[string]os.FileMode{filepath.Dir(path): 0o700, path: 0o600, path + "-wal": 0o600, path + "-shm": 0o600} {
		if info, err := os.Stat(name); err != nil || info.Mode().Perm() != want {
			t.Errorf("%s: %v, %v", name, info, err)
		}
	}
}

func TestOpeningTogetherMigratesOnce(t *testing.T) {
	onBoth(t, func(t *testing.T, open func() (*DB, error)) {
		var all sync.WaitGroup
		for range 6 {
			all.Go(func() {
				db, err := open()
				if err == nil {
					err = errors.Join(db.Write(t.Context(), func(tx *Tx) error { return tx.Log(Event{}) }), db.Close())
				}
				if err != nil {
					t.Error(err)
				}
			})
		}
		all.Wait()
		if events, err := opened(t)(open()).Events("", Filter{}); len(events) != 6 {
			t.Errorf("%d rows, %v", len(events), err)
		}
	})
}

func TestANewerDatabaseIsRefused(t *testing.T) {
	onBoth(t, func(t *testing.T, open func() (*DB, error)) {
		write(t, opened(t)(open()), func(tx *Tx) error {
			_, err := tx.Exec(`INSERT INTO goose_db_version (version_id, is_applied) VALUES (9999, TRUE)`)
			return err
		})
		if _, err := open(); !errors.Is(err, ErrNewer) {
			t.Error(err)
		}
	})
}

func TestEveryTableHasAnOwner(t *testing.T) {
	err := opened(t)(OpenMemory(t.Context())).Rows(`SELECT name FROM sqlite_master m WHERE type = 'table'
		AND name NOT IN ('people', 'replicas', 'goose_db_version', 'sqlite_sequence')
		AND NOT EXISTS (SELECT 1 FROM pragma_table_info(m.name) WHERE name = 'person')`, nil, func(rows *sql.Rows) error {
		var name string
		return errors.Join(rows.Scan(&name), errors.New(name+" has no person column"))
	})
	if err != nil {
		t.Error(err)
	}
}

func TestWritesShareACommitButNotAFailure(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		db := opened(t)(Open(t.Context(), filepath.Join(t.TempDir(), "db")))
		gate, refused := make(chan struct{}), errors.New("refused")
		var all sync.WaitGroup
		all.Go(func() { _ = db.Write(t.Context(), func(*Tx) error { <-gate; return nil }) })
		synctest.Wait()
		for i := range 20 {
			all.Go(func() {
				err := db.Write(t.Context(), func(tx *Tx) error {
					if committed, _ := db.Events("", Filter{}); len(committed) > 0 {
						t.Error("a waiting write got a commit of its own")
					}
					if err := tx.Log(Event{Detail: strconv.Itoa(i % 2)}); err != nil || i%2 == 0 {
						return err
					}
					return refused
				})
				if (i%2 == 1) != errors.Is(err, refused) {
					t.Errorf("write %d: %v", i, err)
				}
			})
		}
		synctest.Wait()
		close(gate)
		all.Wait()
		events, err := db.Events("", Filter{})
		if len(events) != 10 || slices.ContainsFunc(events, func(e Event) bool { return e.Detail == "1" }) {
			t.Errorf("%v, %v", events, err)
		}
	})
}

func TestAFullDiskLosesOnlyThatWrite(t *testing.T) {
	db := opened(t)(Open(t.Context(), filepath.Join(t.TempDir(), "db")))
	limit := func(pages string) {
		write(t, db, func(tx *Tx) error {
			_, err := tx.Row("PRAGMA max_page_count = " + pages).Scan(new(int))
			return err
		})
	}
	big := func(tx *Tx) error { return tx.Log(Event{Detail: strings.Repeat("x", 1<<20)}) }
	limit("1")
	if err := db.Write(t.Context(), big); err == nil || !strings.Contains(err.Error(), "full") {
		t.Errorf("got %v", err)
	}
	limit("100000")
	write(t, db, big)
	if events, _ := db.Events("", Filter{}); len(events) != 1 || db.Check() != nil {
		t.Errorf("%d rows, %v", len(events), db.Check())
	}
}

func TestFeedSeesAnotherProcess(t *testing.T) {
	onBoth(t, func(t *testing.T, open func() (*DB, error)) {
		here, there := opened(t)(open()), opened(t)(open())
		change := func(name string) {
			write(t, there, func(tx *Tx) error { return tx.Changed(Change{"p", "k", name}) })
		}
		change("before")
		feed, err := here.Feed()
		if err != nil {
			t.Fatal(err)
		}
		for _, round := range [][2]string{{"", ""}, {"a b a", "b a"}, {"a", "a"}, {"", ""}} {
			for name := range strings.FieldsSeq(round[0]) {
				change(name)
			}
			changes, err := feed.Next()
			var names []string
			for _, c := range changes {
				names = append(names, c.Name)
			}
			if err != nil || strings.Join(names, " ") != round[1] {
				t.Errorf("after %q: %v, %v", round[0], names, err)
			}
		}
	})
}

func TestLeaseFencesItsFormerHolder(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		db := opened(t)(OpenMemory(t.Context()))
		try := func(what string, want error, f func(*Tx) error) {
			t.Helper()
			if err := db.Write(t.Context(), f); !errors.Is(err, want) {
				t.Fatalf("%s: %v, want %v", what, err, want)
			}
		}
		var first, second Lease
		take := func(l *Lease) func(*Tx) error {
			return func(tx *Tx) (err error) { *l, err = tx.Acquire("p", "n", time.Minute); return err }
		}
		try("take", nil, take(&first))
		time.Sleep(59 * time.Second)
		try("renew", nil, func(tx *Tx) error { return tx.Renew(first, time.Minute) })
		time.Sleep(59 * time.Second)
		try("take while held", ErrHeld, take(&second))
		time.Sleep(time.Second)
		try("take when expired", nil, take(&second))
		try("late renewal", ErrLost, func(tx *Tx) error { return tx.Renew(first, time.Minute) })
		try("late release", ErrLost, func(tx *Tx) error { return tx.Release(first) })
		try("release", nil, func(tx *Tx) error { return tx.Release(second) })
		try("renewal after release", ErrLost, func(tx *Tx) error { return tx.Renew(second, time.Minute) })
		try("take when free", nil, take(&first))
	})
}

func TestEventsAgreeWithAScan(t *testing.T) {
	onBoth(t, func(t *testing.T, open func() (*DB, error)) {
		db := opened(t)(open())
		word := func(i int) string { return string(rune('a' + i)) }
		write(t, db, func(tx *Tx) error {
			for i := range 120 {
				if _, err := tx.Exec(`INSERT INTO audit VALUES ($1, $2, $3, $4, 'x', $5, $6, '', '', 1)`,
					i+1, word(i%7/6), 1000+i/3, word(i%2), word(i%3), word(i%5%2)); err != nil {
					return err
				}
			}
			return nil
		})
		all, _ := db.Events("a", Filter{})
		rapid.Check(t, func(t *rapid.T) {
			maybe := rapid.SampledFrom([]string{"", "a", "b"})
			when := rapid.OneOf(rapid.Just(time.Time{}), rapid.Map(rapid.Int64Range(995, 1045), time.UnixMilli))
			f := Filter{
				Agent: maybe.Draw(t, "agent"), Site: maybe.Draw(t, "site"), Outcome: maybe.Draw(t, "outcome"),
				Since: when.Draw(t, "since"), Until: when.Draw(t, "until"), After: rapid.Int64Range(0, 60).Draw(t, "after"),
				Limit: rapid.IntRange(0, 9).Draw(t, "limit"), Oldest: rapid.Bool().Draw(t, "oldest"),
			}
			want := slices.DeleteFunc(slices.Clone(all), func(e Event) bool {
				return !strings.HasPrefix(e.Agent, f.Agent) || !strings.HasPrefix(e.Site, f.Site) || !strings.HasPrefix(e.Outcome, f.Outcome) ||
					e.At.Before(f.Since) || !f.Until.IsZero() && !e.At.Before(f.Until) || e.ID <= f.After
			})
			if n := min(f.Limit, len(want)); f.Limit > 0 && f.Oldest {
				want = want[:n]
			} else if f.Limit > 0 {
				want = want[len(want)-n:]
			}
			if got, err := db.Events("a", f); err != nil || !slices.Equal(got, want) {
				t.Fatalf("got %v, %v\nwant %v", got, err, want)
			}
		})
	})
}

// A page must cost the same in a log of any size: an index finds it, already in order.
func TestEveryFilterSeeksAnIndex(t *testing.T) {
	db, now := opened(t)(OpenMemory(t.Context())), time.Now()
	for _, f := range []Filter{
		{Agent: "a"}, {Site: "a"}, {Action: "a"}, {Outcome: "a"}, {Reason: "a"}, {Since: now}, {Until: now}, {Before: 5},
		{Agent: "a", Site: "a", Since: now, Until: now}, {Site: "a", After: 5, Oldest: true},
	} {
		matches, err := db.rarestFirst(f)
		if err != nil {
			t.Fatal(err)
		}
		query, args := f.query("p", matches)
		err = db.Rows("EXPLAIN QUERY PLAN "+query, args, func(rows *sql.Rows) error {
			var step string
			err := rows.Scan(new(int), new(int), new(int), &step)
			if strings.HasPrefix(step, "SCAN") || strings.Contains(step, "TEMP") {
				t.Errorf("%+v: %s", f, step)
			}
			return err
		})
		if err != nil {
			t.Error(err)
		}
	}
}
