// Package runs stores runs, their journals and the programs that they run. It
// decides nothing but which changes of status are possible. Its functions work
// within the caller's transaction. Times are Unix milliseconds, and 0 is none.
package runs

import (
	"encoding/hex"
	"fmt"
	"regexp"
	"strings"

	"github.com/google/uuid"

	"github.com/tierhost/tierhost/records"
	"github.com/tierhost/tierhost/records/database"
)

// The triggers of a run.
const (
	Sync       = "sync"
	Background = "background"
)

// A Run is the state of one call. The migrations explain each field.
type Run struct {
	ID, Op, Member, Trigger string
	Cause                   string
	Depth                   int
	Durable                 bool
	ProgramVersion          string
	CreatedAt               int64
	SlotKey                 string

	Status, StopIntent           Status
	Error                        string
	TierGeneration               int
	StartedAt, FinishedAt, DueAt int64
	Blocked                      bool
	JobID, Fence                 int64
	Stalls                       int
	ChangedAt                    int64
	Nudged, StopEarly            bool
}

const (
	fixedColumns    = "id, op, member, trigger_kind, cause, depth, durable, program_version, created_at, slot_key"
	changingColumns = "status, stop_intent, error, tier_generation, started_at, finished_at, due_at, blocked, job_id, fence, stalls, nudged, stop_early, changed_at"
	columns         = fixedColumns + ", " + changingColumns
)

// fields serve both to scan into and as arguments.
func (r *Run) fields() []any {
	return append([]any{&r.ID, &r.Op, &r.Member, &r.Trigger, &r.Cause, &r.Depth, &r.Durable, &r.ProgramVersion, &r.CreatedAt, &r.SlotKey}, r.changingFields()...)
}

func (r *Run) changingFields() []any {
	return []any{&r.Status, &r.StopIntent, &r.Error, &r.TierGeneration, &r.StartedAt, &r.FinishedAt, &r.DueAt, &r.Blocked, &r.JobID, &r.Fence, &r.Stalls, &r.Nudged, &r.StopEarly, &r.ChangedAt}
}

// placeholders lists count of them, from $first.
func placeholders(first, count int) string {
	list := make([]string, count)
	for i := range list {
		list[i] = fmt.Sprint("$", first+i)
	}
	return strings.Join(list, ", ")
}

var (
	insertRun = "INSERT INTO runs (app, " + columns + ") VALUES (" + placeholders(1, 1+len(new(Run).fields())) + ")"
	updateRun = "UPDATE runs SET (" + changingColumns + ") = (" + placeholders(3, len(new(Run).changingFields())) + ") WHERE app = $1 AND id = $2"
)

// NewID makes ids that sort by time.
func NewID() string {
	id := uuid.Must(uuid.NewV7())
	return "run_" + hex.EncodeToString(id[:])
}

// IsID reports whether text has the form of an id.
func IsID(text string) bool { return idForm.MatchString(text) }

var idForm = regexp.MustCompile(`^run_[0-9a-f]{32}$`)

// Insert stores a new run.
func Insert(tx database.Tx, r *Run) error {
	if err := r.Check(); err != nil {
		return fmt.Errorf("refusing to store run %s: %w", r.ID, err)
	}
	r.ChangedAt = tx.Now()
	return tx.Exec(insertRun, r.fields()...)
}

// Save stores the changes to a run that this transaction has read.
func Save(tx database.Tx, r *Run) error {
	if err := r.Check(); err != nil {
		return fmt.Errorf("refusing to store run %s: %w", r.ID, err)
	}
	r.ChangedAt = tx.Now()
	return tx.Exec(updateRun, append([]any{r.ID}, r.changingFields()...)...)
}

// Get returns a run, whether or not it passes [Run.Check].
func Get(tx database.Tx, id string) (*Run, error) {
	found, err := where(tx, "id = $2", id)
	if err == nil && len(found) == 0 {
		return nil, NoSuchRun(id)
	}
	if err != nil {
		return nil, err
	}
	return found[0], nil
}

// NoSuchRun is the refusal of an id.
func NoSuchRun(id string) error {
	return records.Refuse(records.NotFound, "there is no run %.70q; give its whole id, unless it has been pruned (host.keep_runs)", id)
}

func where(tx database.Tx, clause string, args ...any) (found []*Run, err error) {
	var row Run
	err = tx.Each("SELECT "+columns+" FROM runs WHERE app = $1 AND "+clause, args, row.fields(), func() error {
		found = append(found, new(row))
		return nil
	})
	return found, err
}

// A Filter selects runs. Its empty fields select all.
type Filter struct {
	Op     string
	Status Status
	Before string // An id.
	Limit  int
}

// List returns runs, newest first.
func List(tx database.Tx, filter Filter) ([]*Run, error) {
	clause, args := "TRUE", []any{filter.Limit}
	for _, test := range [][2]string{{"op =", filter.Op}, {"status =", string(filter.Status)}, {"id <", filter.Before}} {
		if test[1] != "" {
			args = append(args, test[1])
			clause += fmt.Sprintf(" AND %s $%d", test[0], len(args)+1)
		}
	}
	return where(tx, clause+" ORDER BY id DESC LIMIT $2", args...)
}

// Changed returns some of the runs that were written after a time, by the database's clock, latest first.
func Changed(tx database.Tx, since int64, limit int) ([]*Run, error) {
	return where(tx, "changed_at > $2 ORDER BY changed_at DESC LIMIT $3", since, limit)
}

// Due returns some of the runs in a status whose time has come, longest due first.
func Due(tx database.Tx, status Status, now int64, limit int) ([]*Run, error) {
	return where(tx, "status = $2 AND due_at > 0 AND due_at <= $3 ORDER BY due_at LIMIT $4", status, now, limit)
}

// Unfinished returns some of the runs that have not finished, in order from the one after an id.
func Unfinished(tx database.Tx, after string, limit int) ([]*Run, error) {
	return where(tx, "id > $2 AND finished_at = 0 ORDER BY id LIMIT $3", after, limit)
}

// InSlot returns the oldest unfinished runs that share a concurrency limit: those that hold it, or those that it blocks.
func InSlot(tx database.Tx, op, key string, blocked bool, limit int) ([]*Run, error) {
	return where(tx, "op = $2 AND slot_key = $3 AND blocked = $4 AND finished_at = 0 AND slot_key <> '' ORDER BY id LIMIT $5", op, key, blocked, limit)
}

// Stranded returns some of the queued runs that are due, and whose job River no
// longer has to hand out: a host took it, and died before it claimed the run.
func Stranded(tx database.Tx, now int64, limit int) ([]*Run, error) {
	return where(tx, `status = $2 AND due_at > 0 AND due_at <= $3
		AND NOT EXISTS (SELECT 1 FROM river_job WHERE river_job.id = runs.job_id AND river_job.state = 'available') LIMIT $4`, Queued, now, limit)
}
