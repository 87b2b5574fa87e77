package runs

import (
	"github.com/tierhost/tierhost/records"
	"github.com/tierhost/tierhost/records/database"
)

// maxPendingSignals bounds the signals that one run has not yet waited for.
const maxPendingSignals = 1000

// AddSignal stores a signal until a wait takes it. The caller has used [LockForSignal].
func AddSignal(tx database.Tx, runID, name string, payload []byte, now int64) error {
	var pending, last int
	_, err := tx.Get("SELECT count(*), coalesce(max(seq), 0) FROM signals WHERE app = $1 AND run_id = $2",
		[]any{runID}, &pending, &last)
	if err != nil {
		return err
	}
	if pending >= maxPendingSignals {
		return records.Refuse(records.Conflict,
			"run %s has %d signals that it has not waited for; send no more until it has", runID, pending)
	}
	if err := Touch(tx, runID); err != nil {
		return err
	}
	return tx.Exec("INSERT INTO signals (app, run_id, seq, name, sent_at, payload) VALUES ($1, $2, $3, $4, $5, $6)",
		runID, last+1, name, now, string(payload))
}

// TakeSignal removes the oldest signal of a name that was sent by a time, and returns its payload or "".
func TakeSignal(tx database.Tx, runID, name string, sentBy int64) (payload string, err error) {
	_, err = tx.Get(`
		DELETE FROM signals WHERE app = $1 AND run_id = $2
		AND seq = (SELECT min(seq) FROM signals WHERE app = $1 AND run_id = $2 AND name = $3 AND sent_at <= $4)
		RETURNING payload`, []any{runID, name, sentBy}, &payload)
	return payload, err
}

// PendingSignal returns the name of a signal that no wait has taken, or "".
func PendingSignal(tx database.Tx, runID string) (name string, err error) {
	_, err = tx.Get("SELECT name FROM signals WHERE app = $1 AND run_id = $2 LIMIT 1", []any{runID}, &name)
	return name, err
}

// A Signal is one that no wait has taken.
type Signal struct {
	Name, Payload string
	SentAt        int64
}

// PendingSignals returns up to limit of a run's signals, oldest first.
func PendingSignals(tx database.Tx, runID string, limit int) (found []Signal, err error) {
	var row Signal
	err = tx.Each("SELECT name, payload, sent_at FROM signals WHERE app = $1 AND run_id = $2 ORDER BY seq LIMIT $3",
		[]any{runID, limit}, []any{&row.Name, &row.Payload, &row.SentAt}, func() error {
			found = append(found, row)
			return nil
		})
	return found, err
}
