//go:build unix

package cluster

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"usher/test/fixture"
	"usher/test/harness"
	"usher/test/postgres"
)

// load is calls with an effect, each under an id of its own, sent to every replica in turn.
type load struct {
	mu        sync.Mutex
	effects   map[string]int // as the site counts them
	answers   map[string]int // HTTP statuses
	tasks     []string       // that were confirmed
	succeeded atomic.Int64
}

func (l *load) locked(f func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	f()
}

func (l *load) effect(a *harness.Agent, id string) int {
	status, result := post(a, "/v1/tools/http_request", harness.Args{"site_id": "app", "method": "POST", "url": "/effect?id=" + id})
	if status == http.StatusOK && result.HTTPStatus != http.StatusOK {
		status = 0
	} else if status == http.StatusOK {
		l.succeeded.Add(1)
	}
	l.locked(func() { l.answers[id] = status })
	return status
}

// flows waits until calls succeed again.
func (l *load) flows(t *testing.T) {
	t.Helper()
	want := l.succeeded.Load() + 10
	harness.Eventually(t, "calls to succeed", func() bool { return l.succeeded.Load() >= want })
}

func TestThreeReplicasOneKilledAndOnePaused(t *testing.T) {
	t.Parallel()
	const budget = 2
	app, tight, slow := fixture.Start(t, "plain"), fixture.Start(t, "plain"), fixture.Start(t, "plain")
	tight.Policy += fmt.Sprintf("attempts: {per_hour: %d, cooldown: 1ms}\n", budget)
	tight.Username, slow.Username = fixture.OtherUser, "slow@example.test"
	tight.Secrets["password"] = fixture.OtherPassword
	slow.SetPassword(slow.Username, fixture.Password)

	l := &load{effects: map[string]int{}, answers: map[string]int{}}
	arrived := make(chan struct{}, 10)
	app.Handle("POST /effect", func(_ http.ResponseWriter, r *http.Request) {
		id := r.URL.Query().Get("id")
		l.locked(func() { l.effects[id]++ })
		if strings.HasPrefix(id, "held") {
			arrived <- struct{}{}
			<-r.Context().Done()
		}
	})
	// The first visit to this login page is answered only once its replica is paused.
	paused := make(chan struct{})
	var once sync.Once
	slow.Handle("GET /door", func(w http.ResponseWriter, r *http.Request) {
		once.Do(func() { arrived <- struct{}{}; <-paused })
		http.Redirect(w, r, "/login", http.StatusFound)
	})
	slow.LoginURL = slow.URL + "/door"

	laptop := harness.New(t)
	app.AddTo(laptop, "app")
	tight.AddTo(laptop, "tight")
	slow.AddTo(laptop, "slow")
	bot := laptop.AddAgentWith("bot", "--sites", "app,tight,slow", "--fleet")
	addNode(laptop, "away")
	m := moveToTeam(t, laptop, postgres.New(t).Database(t), 3, "")

	ctx, stop := context.WithCancel(t.Context())
	var workers sync.WaitGroup
	defer func() { stop(); workers.Wait() }()
	work := func(name string, call func(a *harness.Agent, id string)) {
		workers.Go(func() {
			for n := 0; ctx.Err() == nil; n++ {
				call(at(m.next(), bot), fmt.Sprint(name, n))
				time.Sleep(20 * time.Millisecond)
			}
		})
	}
	for _, name := range []string{"a", "b", "c", "d"} {
		work(name, func(a *harness.Agent, id string) { l.effect(a, id) })
	}
	work("task", func(a *harness.Agent, id string) {
		if status, _ := post(a, "/api/task", harness.Args{"task_id": id, "to": "away", "instructions": "[DOM] x"}); status == http.StatusCreated {
			l.locked(func() { l.tasks = append(l.tasks, id) })
		}
	})
	// Each time it is asked, this site needs a new sign-in.
	drain := func(u *harness.Usher) string {
		tight.KillSessions()
		return at(u, bot).Fill("tight").String()
	}
	l.flows(t)
	if got := drain(m.next()); got != "filled" {
		t.Fatal(got)
	}
	// hold has a call in progress at the home, and returns what its caller is told.
	hold := func(through *harness.Usher, id string) <-chan int {
		status := make(chan int, 1)
		workers.Go(func() { status <- l.effect(at(through, bot), id) })
		<-arrived
		return status
	}

	home, others := m.home(t)
	held := hold(others[0], "held-by-killed")
	start := time.Now()
	home.Kill()
	signedIn(t, at(others[0], bot), "app", app.Username) // it was not sent, so it waits for the next home
	t.Logf("took over %v after kill -9", time.Since(start))
	if status := <-held; status != http.StatusGatewayTimeout {
		t.Errorf("a call at the killed replica got HTTP %d", status)
	}
	l.flows(t)
	if got := drain(m.next()); got != "filled" {
		t.Fatal(got)
	}

	home, others = m.home(t)
	at(home, bot).Want("ok", "browser_navigate", harness.Args{"url": app.HomeURL})
	held = hold(others[0], "held-by-paused")
	interrupted := make(chan harness.Result, 1)
	workers.Go(func() {
		_, result := post(at(home, bot), "/v1/tools/request_fill", harness.Args{"binding_id": "slow"})
		interrupted <- result
	})
	<-arrived
	browsers := home.Browsers()
	start = time.Now()
	must(t, syscall.Kill(home.PID(), syscall.SIGSTOP))
	resume := func() { _ = syscall.Kill(home.PID(), syscall.SIGCONT) }
	defer resume()
	close(paused)
	if status := <-held; status != http.StatusGatewayTimeout {
		t.Errorf("a call at the paused replica got HTTP %d", status)
	}
	signedIn(t, at(others[0], bot), "app", app.Username)
	t.Logf("took over %v after SIGSTOP", time.Since(start))
	resume()
	if result := <-interrupted; result.Status == "filled" {
		t.Error("a replica signed in after it had lost its lease")
	}
	for _, b := range browsers {
		harness.Eventually(t, "the paused replica to drop its browser", func() bool { return !b.Alive() })
	}
	harness.Eventually(t, "the paused replica to join again", func() bool {
		return l.effect(at(home, bot), fmt.Sprint("back", time.Now().UnixNano())) == http.StatusOK
	})
	l.flows(t)
	stop()
	workers.Wait()

	if len(browsers) == 0 || slow.Submissions() != 0 {
		t.Errorf("the paused replica had %d browsers, and typed %d passwords", len(browsers), slow.Submissions())
	}
	if got := at(home, bot).Fill("slow"); got.String() != "filled" || slow.Submissions() != 1 {
		t.Errorf("the same sign-in, undisturbed: %s", got)
	}
	for _, u := range []*harness.Usher{home, others[0]} {
		if got := drain(u); got != "denied/velocity_exceeded" || tight.Submissions() != budget {
			t.Errorf("over the budget: %s, after %d passwords", got, tight.Submissions())
		}
	}
	if app.Submissions() != 1 {
		t.Errorf("three homes took %d sign-ins; the stored session should have served all", app.Submissions())
	}
	l.locked(func() {
		for id, status := range l.answers {
			if n := l.effects[id]; n > 1 || status == http.StatusOK && n != 1 || status == http.StatusServiceUnavailable && n != 0 {
				t.Errorf("call %s was answered %d, and ran %d times", id, status, n)
			}
		}
	})
	if len(l.tasks) == 0 {
		t.Error("no task was confirmed")
	}
	for _, id := range l.tasks {
		if status, body, err := at(m.next(), bot).Do(http.MethodGet, "/api/task/"+id, nil); status >= 300 || err != nil {
			t.Fatalf("task %s was confirmed, and is now HTTP %d: %s %v", id, status, body, err)
		}
	}
	t.Logf("%d calls and %d tasks", len(l.answers), len(l.tasks))
}

func TestReplicasOutliveTheDatabase(t *testing.T) {
	t.Parallel()
	server, laptop := postgres.New(t), harness.New(t)
	bot := laptop.AddAgent("bot")
	m := moveToTeam(t, laptop, server.Database(t), 2, "")
	answers := func(u *harness.Usher, want int) {
		harness.Eventually(t, fmt.Sprint("HTTP ", want), func() bool {
			status, _, _ := at(u, bot).Do(http.MethodGet, "/v1/tools", nil)
			return status == want
		})
	}
	answers(m.replicas[0], http.StatusOK)
	server.Stop()
	for _, u := range m.replicas {
		harness.Eventually(t, "the lease to be given up", func() bool { return strings.Contains(u.Logs(), "lost its lease") })
	}
	server.Start(t)
	for _, u := range m.replicas {
		answers(u, http.StatusOK)
	}
	m.admin.Run("agent", "rm", "bot")
	answers(m.replicas[1], http.StatusUnauthorized)
}
