//go:build unix

// Package cluster tests replicas of the real binary on a real PostgreSQL.
package cluster

import (
	"encoding/json"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"usher/internal/store"
	"usher/test/harness"
	"usher/test/postgres"
)

// team is a vault that has moved from a laptop to PostgreSQL, with its replicas.
type team struct {
	admin    *harness.Usher // runs commands, on a machine with no server
	replicas []*harness.Usher
	db       *store.DB
	turn     atomic.Int64
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func moveToTeam(t *testing.T, laptop *harness.Usher, url string, replicas int, settings string) *team {
	machine := func() *harness.Usher {
		u := harness.Bare(t)
		u.Env = append(u.Env, "USHER_DB="+url)
		t.Cleanup(func() {
			if strings.Contains(u.Logs(), postgres.Password) {
				t.Error("the database's password was printed")
			}
		})
		return u
	}
	m := &team{admin: machine()}
	backup := filepath.Join(t.TempDir(), "backup")
	laptop.Run("backup", backup)
	m.admin.Run("restore", backup)
	for range replicas {
		u := machine()
		must(t, os.Mkdir(u.Home, 0o700))
		must(t, os.WriteFile(filepath.Join(u.Home, "config.yaml"), []byte(settings), 0o600))
		u.Serve()
		m.replicas = append(m.replicas, u)
	}
	var err error
	m.db, err = store.OpenPostgres(t.Context(), url)
	must(t, err)
	t.Cleanup(func() { _ = m.db.Close() })
	return m
}

// at is an agent that has been sent to one replica.
func at(u *harness.Usher, agent *harness.Agent) *harness.Agent {
	a := *agent
	a.URL, a.CDPURL = "http://"+u.Addr(), "ws://"+u.Addr()+"/cdp/"+a.Token
	return &a
}

// next is a load balancer that sticks to nothing.
func (m *team) next() *harness.Usher {
	for {
		if u := m.replicas[int(m.turn.Add(1))%len(m.replicas)]; u.Addr() != "" {
			return u
		}
	}
}

// home returns the replica that holds the one person's browser, and the other running ones.
func (m *team) home(t *testing.T) (home *harness.Usher, others []*harness.Usher) {
	t.Helper()
	var port int
	_, err := m.db.Row(`SELECT port FROM homes JOIN replicas ON id = replica`).Scan(&port)
	must(t, err)
	for _, u := range m.replicas {
		if strings.HasSuffix(u.Addr(), ":"+strconv.Itoa(port)) {
			home = u
		} else if u.Addr() != "" {
			others = append(others, u)
		}
	}
	if home == nil {
		t.Fatal("no replica is the home")
	}
	return home, others
}

// post returns 0 for a connection that failed.
func post(a *harness.Agent, path string, args harness.Args) (status int, result harness.Result) {
	body, _ := json.Marshal(args)
	status, result.Raw, _ = a.Do(http.MethodPost, path, body)
	_ = json.Unmarshal(result.Raw, &result)
	return status, result
}

func signedIn(t *testing.T, a *harness.Agent, site, user string) {
	t.Helper()
	if got := a.With(t).Get(site, "/api/me"); !strings.Contains(got.Body, user) {
		t.Fatalf("/api/me: %s", got.Raw)
	}
}

func addNode(u *harness.Usher, name string) string {
	var node struct{ Token string }
	u.JSON(&node, "node", "add", name)
	return node.Token
}
