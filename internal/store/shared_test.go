package store

import (
	"context"
	"errors"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"usher/test/postgres"
)

func wantError(t *testing.T, what string, got, want error) {
	t.Helper()
	if !errors.Is(got, want) {
		t.Fatalf("%s: %v, want %v", what, got, want)
	}
}

func logged(detail string) func(*Tx) error {
	return func(tx *Tx) error { return tx.Log(Event{Detail: detail}) }
}

func details(t *testing.T, db *DB) (all []string) {
	t.Helper()
	events, err := db.Events("", Filter{})
	wantError(t, "reading", err, nil)
	for _, e := range events {
		all = append(all, e.Detail)
	}
	return all
}

func twoOnPostgres(t *testing.T) (a, b *DB) {
	url := postgres.Database(t)
	return opened(t)(OpenPostgres(t.Context(), url)), opened(t)(OpenPostgres(t.Context(), url))
}

// Each write reads a count and stores the next, and a feed is read all the while.
func TestProcessesWriteInTurnAndTheFeedSkipsNothing(t *testing.T) {
	onBoth(t, func(t *testing.T, open func() (*DB, error)) {
		const processes, each = 3, 20
		reader := opened(t)(open())
		feed, err := reader.Feed()
		wantError(t, "feed", err, nil)
		var all sync.WaitGroup
		for range processes {
			db := opened(t)(open())
			for range each {
				all.Go(func() {
					_ = db.Write(t.Context(), func(tx *Tx) error { return errors.Join(logged("undone")(tx), tx.run("no such statement")) })
					if err := db.Write(t.Context(), func(tx *Tx) error {
						var n int
						_, err := tx.Row(`SELECT COUNT(*) FROM audit`).Scan(&n)
						return errors.Join(err, logged(strconv.Itoa(n))(tx), tx.Changed(Change{Name: strconv.Itoa(n)}))
					}); err != nil {
						t.Error(err)
					}
				})
			}
		}
		var finished atomic.Bool
		go func() { all.Wait(); finished.Store(true) }()
		var seen, want []string
		for last := false; !last; {
			last = finished.Load()
			changes, err := feed.Next()
			wantError(t, "next", err, nil)
			for _, c := range changes {
				seen = append(seen, c.Name)
			}
		}
		for n := range processes * each {
			want = append(want, strconv.Itoa(n))
		}
		if stored := details(t, reader); !slices.Equal(seen, want) || !slices.Equal(stored, want) {
			t.Errorf("the feed gave %v, and the log holds %v", seen, stored)
		}
	})
}

func TestALeaseHoldsAcrossProcesses(t *testing.T) {
	onBoth(t, func(t *testing.T, open func() (*DB, error)) {
		a, b := opened(t)(open()), opened(t)(open())
		var first Lease
		write(t, a, func(tx *Tx) (err error) { first, err = tx.Acquire("p", "n", time.Hour); return err })
		take := func(tx *Tx) error { _, err := tx.Acquire("p", "n", time.Hour); return err }
		wantError(t, "while held", b.Write(t.Context(), take), ErrHeld)
		write(t, a, func(tx *Tx) error { return tx.Renew(first, -time.Second) })
		write(t, b, take)
		wantError(t, "late renewal", a.Write(t.Context(), func(tx *Tx) error { return tx.Renew(first, time.Hour) }), ErrLost)
	})
}

func TestOddTextFailsNoWrite(t *testing.T) {
	onBoth(t, func(t *testing.T, open func() (*DB, error)) {
		db := opened(t)(open())
		write(t, db, func(tx *Tx) error { return tx.Log(Event{Site: "a\x00\xff"}) })
		if events, err := db.Events("", Filter{Site: "a\x00\xff"}); len(events) != 1 {
			t.Error(events, err)
		}
	})
}

func TestAStalledWriterIsPutOut(t *testing.T) {
	stalled, other := twoOnPostgres(t)
	inside, resume, result := make(chan struct{}), make(chan struct{}), make(chan error)
	go func() {
		result <- stalled.Write(t.Context(), func(tx *Tx) error {
			err := logged("stalled")(tx)
			close(inside)
			<-resume
			return err
		})
	}()
	<-inside
	write(t, other, logged("other"))
	close(resume)
	if <-result == nil {
		t.Error("the stalled write was confirmed")
	}
	write(t, stalled, logged("again"))
	if got := details(t, other); !slices.Equal(got, []string{"other", "again"}) {
		t.Error(got)
	}
}

func TestItGoesOnAfterPostgresRestarts(t *testing.T) {
	server := postgres.New(t)
	url := server.Database(t)
	a, b := opened(t)(OpenPostgres(t.Context(), url)), opened(t)(OpenPostgres(t.Context(), url))
	write(t, a, logged("before"))
	details(t, a)
	server.Stop()
	if err := b.Write(t.Context(), logged("during")); err == nil || strings.Contains(err.Error(), postgres.Password) {
		t.Errorf("with no server: %v", err)
	}
	server.Start(t)
	write(t, a, logged("after"))
	if got := details(t, a); !slices.Equal(got, []string{"before", "after"}) {
		t.Error(got)
	}
	// Reconnecting wakes once by itself, so only later rounds need a notification.
	for range 3 {
		wake := a.Wake()
		write(t, b, func(tx *Tx) error { return tx.Changed(Change{}) })
		<-wake
	}
}

func TestNoErrorHoldsThePassword(t *testing.T) {
	for _, url := range []string{
		"mysql://u:hunter2@h/d", "user=u password=hunter2", "postgres:u:hunter2@h",
		"postgres://u:hunter2%@h/d", "postgres://u:1/hunter2@h/d", "postgres://u:1?hunter2@h/d", "postgres://u:1#hunter2@h/d", "postgres://u:a@hunter2@h/d",
		"postgres://u:hunter2@h/d?sslmode=odd", "postgres://u@h/d?password=hunter2&port=x", "postgres://u:hunter2@/d?host=" + t.TempDir(),
		strings.Replace(postgres.Database(t), "usher:"+postgres.Password, "nobody:hunter2", 1),
	} {
		_, err := OpenPostgres(t.Context(), url)
		if err == nil || strings.Contains(err.Error(), "hunter2") || !strings.Contains(err.Error(), "USHER_DB") || strings.Contains(err.Error(), "\n") {
			t.Errorf("%s: %v", url, err)
		}
	}
}

func TestAReplicaThatWasReplacedWritesNothing(t *testing.T) {
	ctx := t.Context()
	a, b := twoOnPostgres(t)
	home := func(db *DB, want string) {
		t.Helper()
		if got, err := db.Home(ctx, "p"); got.Address != want {
			t.Fatalf("at home on %v, %v; want %s", got, err, want)
		}
	}
	_, errA := a.Join(ctx, "a", 1, time.Hour)
	_, errB := b.Join(ctx, "b", 2, time.Hour)
	wantError(t, "join", errors.Join(errA, errB), nil)
	home(a, "a")
	home(b, "a")
	write(t, a, logged("at home"))

	wantError(t, "shortening the lease", a.Stay(ctx, -time.Second), nil)
	wantError(t, "late renewal", a.Stay(ctx, time.Hour), ErrLapsed)
	home(b, "b")
	wantError(t, "late write", a.Write(ctx, logged("late")), ErrLapsed)

	wantError(t, "leave", errors.Join(a.Leave(ctx), b.Leave(ctx)), nil)
	_, err := a.Join(ctx, "a again", 1, time.Hour)
	wantError(t, "joining again", err, nil)
	home(a, "a again")
}

func TestSyncWaitsForEveryReplica(t *testing.T) {
	replica, command := twoOnPostgres(t)
	wantError(t, "with none", command.SyncReplicas(t.Context()), nil)
	_, err := replica.Join(t.Context(), "a", 1, time.Hour)
	wantError(t, "join", err, nil)
	brief, cancel := context.WithTimeout(t.Context(), 300*time.Millisecond)
	defer cancel()
	wantError(t, "unanswered", command.SyncReplicas(brief), context.DeadlineExceeded)

	done := make(chan error)
	go func() { done <- command.SyncReplicas(t.Context()) }()
	for {
		wake := replica.Wake()
		wantError(t, "answer", replica.Answer(t.Context(), func() error { return nil }), nil)
		select {
		case err := <-done:
			wantError(t, "answered", err, nil)
			return
		case <-wake:
		}
	}
}

func TestRowsMoveToPostgresAndBack(t *testing.T) {
	ctx := t.Context()
	laptop := opened(t)(OpenMemory(ctx))
	var want []string
	for i := range 120 {
		want = append(want, "é "+strconv.Itoa(i))
		write(t, laptop, logged(want[i]))
	}
	team, replica := twoOnPostgres(t)
	write(t, team, logged("replaced"))
	_, err := replica.Join(ctx, "a", 1, time.Hour)
	if err = errors.Join(err, team.Load(ctx, laptop)); err == nil || !strings.Contains(err.Error(), "stop every replica") {
		t.Fatalf("while a replica runs: %v", err)
	}
	wantError(t, "load", errors.Join(replica.Leave(ctx), team.Load(ctx, laptop)), nil)
	write(t, team, logged("new"))
	path := filepath.Join(t.TempDir(), "db")
	wantError(t, "snapshot", team.Snapshot(ctx, path), nil)
	if got := details(t, opened(t)(Open(ctx, path))); !slices.Equal(got, append(want, "new")) {
		t.Error(got)
	}
}
