package runs

import (
	"github.com/tierhost/tierhost/records"
	"github.com/tierhost/tierhost/records/database"
)

// The kinds of journal entry.
const (
	Step   = "step"
	Undo   = "undo"
	Sleep  = "sleep"
	Wait   = "wait"
	Effect = "effect"
)

// maxPendingSignals bounds the signals that one run has yet to wait for.
const maxPendingSignals = 1000

// A Place tells an entry from all others of its run, on every replay.
type Place struct {
	Kind, Name         string
	Parent, Occurrence int
}

// An Entry is one line of a durable run's journal. The migration that makes its table explains each field.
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

const entryColumns = "seq, kind, name, parent, occurrence, status, has_undo, attempts, failures, wake_at, started_at, finished_at, finish_seq, value"

func (e *Entry) fields() []any {
	return []any{
		&e.Seq, &e.Kind, &e.Name, &e.Parent, &e.Occurrence, &e.Status, &e.HasUndo, &e.Attempts, &e.Failures,
		&e.WakeAt, &e.StartedAt, &e.FinishedAt, &e.FinishSeq, &e.Value,
	}
}

var putEntry = func() string {
	values := placeholders(3, len(new(Entry).fields()))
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
	err = tx.Each("SELECT "+entryColumns+" FROM journal WHERE app = $1 AND run_id = $2 ORDER BY seq", []any{runID}, row.fields(), func() error {
		entries = append(entries, new(row))
		return nil
	})
	return entries, err
}

// HasUndos reports whether any step of a run has completed with an undo.
func HasUndos(tx database.Tx, runID string) (bool, error) {
	return tx.Get("SELECT seq FROM journal WHERE app = $1 AND run_id = $2 AND has_undo = $3 AND status = $4 LIMIT 1", []any{runID, true, Completed}, new(int))
}

// AddSignal keeps a signal until a wait takes it.
func AddSignal(tx database.Tx, runID, name string, payload []byte, now int64) error {
	var pending, last int
	if _, err := tx.Get("SELECT count(*), coalesce(max(seq), 0) FROM signals WHERE app = $1 AND run_id = $2", []any{runID}, &pending, &last); err != nil {
		return err
	}
	if pending >= maxPendingSignals {
		return records.Refuse(records.Conflict, "run %s has %d signals that it has not waited for; send no more until it has", runID, pending)
	}
	return tx.Exec("INSERT INTO signals (app, run_id, seq, name, sent_at, payload) VALUES ($1, $2, $3, $4, $5, $6)", runID, last+1, name, now, string(payload))
}

// TakeSignal removes the oldest signal of a name that was sent by a time, and returns its payload or "".
func TakeSignal(tx database.Tx, runID, name string, sentBy int64) (payload string, err error) {
	_, err = tx.Get(`
		DELETE FROM signals WHERE app = $1 AND run_id = $2
		AND seq = (SELECT min(seq) FROM signals WHERE app = $1 AND run_id = $2 AND name = $3 AND sent_at <= $4)
		RETURNING payload`, []any{runID, name, sentBy}, &payload)
	return payload, err
}

// PendingSignal names one that no wait has taken, or gives "".
func PendingSignal(tx database.Tx, runID string) (name string, err error) {
	_, err = tx.Get("SELECT name FROM signals WHERE app = $1 AND run_id = $2 LIMIT 1", []any{runID}, &name)
	return name, err
}

// HasAwaitedSignal reports whether a signal is pending that one of the run's waits would take.
func HasAwaitedSignal(tx database.Tx, runID string) (bool, error) {
	return tx.Get(`
		SELECT s.seq FROM signals AS s WHERE s.app = $1 AND s.run_id = $2
		AND s.name IN (SELECT name FROM journal WHERE app = $1 AND run_id = $2 AND kind = $3 AND status = $4) LIMIT 1`, []any{runID, Wait, Waiting}, new(int))
}
