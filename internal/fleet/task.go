package fleet

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"usher/internal/seal"
	"usher/internal/store"
)

// Limits of a task.
const (
	MaxInstructions = 4 << 20 // bytes
	maxNeeds        = 1000
	defaultLife     = 24 * time.Hour
	maxLife         = 7 * 24 * time.Hour
	// keep is how long results can be read.
	keep = 24 * time.Hour
)

const (
	everyone   = "broadcast"       // as `to`, the same as none
	controller = "http@controller" // the sender of a task that came by REST
)

var (
	// The length is checked apart: a counted repeat of a Unicode class compiles to megabytes.
	printable = regexp.MustCompile(`^[^\pC]+$`)
	marked    = regexp.MustCompile(`^\s*\[([A-Za-z]{1,12}\??)[@\]]`)
)

func validID(id string) bool { return utf8.RuneCountInString(id) <= 200 && printable.MatchString(id) }

// Request is a task as a master gives it.
type Request struct {
	ID           string   `json:"task_id"`
	Instructions string   `json:"instructions"`
	To           string   `json:"to"`
	Role         string   `json:"role"`
	WorkKey      string   `json:"work_key"`
	DependsOn    []string `json:"depends_on"`
	ExpiresIn    float64  `json:"expires_in"` // seconds

	// From and Extra are for a task given over a socket: the sender's name, and further members to pass on.
	From  string `json:"-"`
	Extra Object `json:"-"`
}

// task is a row of tasks. Its exported fields are sealed.
type task struct {
	Request
	Agent, AgentName string
	Node             string // its id; empty if the task is fanned out
	Sender           string
	Passed           Object
	Created, Expires time.Time

	seq           int64
	person, stage string
}

// The stages of a task, and from stageSent on those of a run. SQL spells them out.
const (
	stageHeld     = "held"
	stageQueued   = "queued"
	stageSent     = "sent"
	stageFinished = "finished"

	stageAcked     = "acked"
	stageAnswered  = "answered"
	stageWithdrawn = "withdrawn"
)

func (t *task) fannedOut() bool { return t.To == "" || t.To == everyone }

// marker is all of the instructions that is shown to a person or written to the audit log.
func (t *task) marker() string {
	if m := marked.FindStringSubmatch(t.Instructions); m != nil {
		return strings.ToUpper(m[1])
	}
	return "free text"
}

// loadTask returns the task whose row a condition finds, or nil.
func loadTask(r store.Reader, key *seal.Key, where string, args ...any) (*task, error) {
	t, id, sealed := &task{}, "", []byte{}
	found, err := r.Row(`SELECT seq, person, id, stage, sealed FROM tasks WHERE `+where, args...).Scan(&t.seq, &t.person, &id, &t.stage, &sealed)
	if !found {
		return nil, err
	}
	plain, err := key.Open(sealed, t.person, "task", id)
	if err != nil {
		return nil, fmt.Errorf("task %s: %w", id, err)
	}
	return t, Decode(plain, t)
}

func (c *change) task(person, id string) (*task, error) {
	return loadTask(c, c.key, `person = $1 AND id = $2`, person, id)
}

func (r Request) check() error {
	switch {
	case strings.TrimSpace(r.Instructions) == "":
		return Refuse(BadRequest, "instructions are required")
	case len(r.Instructions) > MaxInstructions:
		return Refuse(TooLarge, "instructions may have up to %d bytes", MaxInstructions)
	case r.ExpiresIn < 0 || r.ExpiresIn > maxLife.Seconds():
		return Refuse(BadRequest, "expires_in is a number of seconds up to %.0f", maxLife.Seconds())
	case len(r.DependsOn) > maxNeeds || slices.Contains(r.DependsOn, r.ID):
		return Refuse(BadRequest, "depends_on lists up to %d ids of other tasks", maxNeeds)
	case strings.HasPrefix(r.ID, inboxPrefix):
		return Refuse(BadRequest, "ids that start with %s are nodes' inboxes; choose another task_id", inboxPrefix)
	}
	for _, name := range append([]string{r.ID, r.To, r.Role, r.WorkKey}, r.DependsOn...) {
		if name != "" && !validID(name) {
			return Refuse(BadRequest, "an id, name, role or work key has up to 200 printable characters")
		}
	}
	return nil
}

// Submit stores a task and sends it on. Giving the same task again under the same id
// changes nothing, so a master that missed the answer may always retry.
func (f *Fleet) Submit(ctx context.Context, caller Caller, req Request) (state State, err error) {
	if caller.Master == nil {
		return state, errNotMaster
	}
	if req.ID == "" {
		req.ID = fmt.Sprintf("http-%d-%s", time.Now().UnixMilli(), strings.ToLower(rand.Text()[:10]))
	}
	if err := req.check(); err != nil {
		return state, err
	}
	t := &task{
		Request: req, Agent: caller.Master.ID, AgentName: caller.Master.Name,
		Sender: cmp.Or(req.From, controller), Passed: req.Extra, person: caller.Person,
	}
	err = f.write(ctx, func(c *change) error {
		old, err := c.task(t.person, t.ID)
		switch {
		case err != nil:
			return err
		case old == nil:
			err = c.add(caller, t)
		case old.Agent == t.Agent && old.Instructions == t.Instructions && old.To == t.To:
			t = old
		default:
			return Refuse(Conflict, "another task has the id %q; choose a new task_id, or give none", t.ID)
		}
		if err == nil {
			state, err = stateOf(c, c.key, t)
		}
		return err
	})
	return state, err
}

// add stores a new task, and holds, sends or fails it.
func (c *change) add(caller Caller, t *task) (err error) {
	if t.WorkKey == "" {
		if t.WorkKey, err = c.fleet.latestKey(c, t.person); err != nil {
			return err
		}
		t.WorkKey = cmp.Or(t.WorkKey, defaultKey)
	}
	target, runnable := t.WorkKey, false
	if t.fannedOut() {
		runnable, err = c.Row(`SELECT 1 FROM nodes WHERE person = $1 LIMIT 1`, t.person).Scan(new(int))
	} else {
		var node *Node
		if node, err = c.fleet.nodeFor(c, t.person, t.To); node != nil {
			t.Node, runnable = node.ID, true
		}
		target = t.To
	}
	if err != nil {
		return err
	}
	if err := c.authorize(caller, fmt.Sprintf("%s for %s, task %s", t.marker(), target, t.ID)); err != nil {
		return err
	}

	life := cmp.Or(time.Duration(t.ExpiresIn*float64(time.Second)), defaultLife)
	t.Created, t.Expires, t.stage = c.now, c.now.Add(life), stageQueued
	if _, err := c.Row(`INSERT INTO tasks (person, id, agent, node, target, stage, expires, sealed)
		VALUES ($1, $2, $3, $4, $5, 'queued', $6, $7) RETURNING seq`,
		t.person, t.ID, t.Agent, t.Node, target, t.Expires.UnixMilli(), c.key.Seal(Encode(t), t.person, "task", t.ID)).Scan(&t.seq); err != nil {
		return err
	}
	if life < sweepEvery {
		c.then(c.fleet.sweepSoon)
	}
	if !runnable {
		return c.withdraw(t, failure(noExecutor, "no node is enrolled for this task; see `usher node add`"))
	}
	for _, id := range t.DependsOn {
		needed, err := c.Exec(`INSERT INTO task_needs (task, person, id) SELECT $1, $2, $3
			WHERE NOT EXISTS (SELECT 1 FROM tasks WHERE person = $2 AND id = $3 AND stage = 'finished') ON CONFLICT DO NOTHING`, t.seq, t.person, id)
		if err != nil {
			return err
		}
		if needed > 0 {
			t.stage = stageHeld
		}
	}
	if t.stage == stageHeld {
		return c.setStage(t, stageHeld)
	}
	return c.route(t)
}

func (c *change) setStage(t *task, stage string) error {
	t.stage = stage
	return c.exec(`UPDATE tasks SET stage = $1 WHERE seq = $2`, stage, t.seq)
}
