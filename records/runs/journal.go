package runs

import (
	"github.com/tierhost/tierhost/records/database"
)

// The kinds of journal entry.
const (
	Step   = "step"
	Undo   = "undo"
	Sleep  = "sleep"
	Wait   = "wait"
	Job    = "job" // A wait for another run.
	Ask    = "question"
	Effect = "effect"
)

// A Place identifies an entry within its run, and is the same on every replay.
type Place struct {
	Kind, Name         string
	Parent, Occurrence int
}

// An Entry is one line of a durable run's journal. The migration that creates its table explains each field.
type Entry struct {
	Seq int
	Place
	Status                        Status
	HasUndo                       bool
	Attempts, Failures            int
	WakeAt, StartedAt, FinishedAt int64
	FinishSeq                     int
	Value                         string
}

const entryColumns = "seq, kind, name, parent, occurrence, status, has_undo, attempts, failures, " +
	"wake_at, started_at, finished_at, finish_seq, value"

var entryFieldCount = len(new(Entry).fields())

func (e *Entry) fields() []any {
	return []any{
		&e.Seq, &e.Kind, &e.Name, &e.Parent, &e.Occurrence, &e.Status, &e.HasUndo, &e.Attempts, &e.Failures,
		&e.WakeAt, &e.StartedAt, &e.FinishedAt, &e.FinishSeq, &e.Value,
	}
}

var putEntry = func() string {
	values := placeholders(3, entryFieldCount)
	return "INSERT INTO journal (app, run_id, " + entryColumns + ") VALUES ($1, $2, " + values + ") " +
		"ON CONFLICT (app, run_id, seq) DO UPDATE SET (" + entryColumns + ") = (" + values + ")"
}()

// PutEntry adds or replaces an entry.
func PutEntry(tx database.Tx, runID string, e *Entry) error {
	return tx.Exec(putEntry, append([]any{runID}, e.fields()...)...)
}

// Journal returns a run's entries in order.
func Journal(tx database.Tx, runID string) (entries []*Entry, err error) {
	var row Entry
	const query = "SELECT " + entryColumns + " FROM journal WHERE app = $1 AND run_id = $2 ORDER BY seq"
	err = tx.Each(query, []any{runID}, row.fields(), func() error {
		entries = append(entries, new(row))
		return nil
	})
	return entries, err
}

// Contents says what a durable run has stored besides its own row.
type Contents struct {
	Undos         bool // A step has completed with an undo.
	AwaitedSignal bool // A signal is pending that one of its waits would take.
	Writes        bool
}

// Inspect returns a run's contents, in one query.
func Inspect(tx database.Tx, runID string) (c Contents, err error) {
	_, err = tx.Get(`SELECT
		EXISTS (SELECT 1 FROM journal WHERE app = $1 AND run_id = $2 AND has_undo AND status = 'completed'),
		EXISTS (SELECT 1 FROM signals WHERE app = $1 AND run_id = $2 AND name IN (
			SELECT name FROM journal WHERE app = $1 AND run_id = $2 AND kind = 'wait' AND status = 'waiting')),
		EXISTS (SELECT 1 FROM writes WHERE app = $1 AND run_id = $2)`,
		[]any{runID}, &c.Undos, &c.AwaitedSignal, &c.Writes)
	return c, err
}
