package runs

import (
	"errors"

	"github.com/tierhost/tierhost/records/database"
)

// ErrLeaseLost refuses a write by an activation that no longer has its run.
var ErrLeaseLost = errors.New("the run has passed to another activation")

// A Lease is one activation's right to write for a run. Each claim raises the run's fence, which ends
// all earlier leases, so a host that was paused and wakes up again can change nothing.
type Lease struct {
	RunID string
	Fence int64
}

const leased = "app = $1 AND id = $2 AND fence = $3 AND status = 'running'"

// Check checks the lease without a lock, and reports whether the run has been told to stop.
func (l Lease) Check(tx database.Tx) (stopping bool, err error) {
	return l.stopIntent(tx, "SELECT stop_intent FROM runs WHERE "+leased)
}

// Hold checks the lease, and keeps the run from being stopped or taken over until the transaction ends.
// It reports whether the run has been told to stop.
func (l Lease) Hold(tx database.Tx) (stopping bool, err error) {
	return l.stopIntent(tx, "SELECT stop_intent FROM runs WHERE "+leased+tx.RowLock(database.ForKeyShare))
}

// Renew extends the lease to a time, and reports whether the run has been told to stop.
func (l Lease) Renew(tx database.Tx, until int64) (stopping bool, err error) {
	return l.stopIntent(tx, "UPDATE runs SET due_at = $4, changed_at = $5 WHERE "+leased+" RETURNING stop_intent",
		until, tx.Now())
}

func (l Lease) stopIntent(tx database.Tx, query string, more ...any) (stopping bool, err error) {
	var intent Status
	held, err := tx.Get(query, append([]any{l.RunID, l.Fence}, more...), &intent)
	if err == nil && !held {
		err = ErrLeaseLost
	}
	return intent != "", err
}

// Lock is [Lock] for the activation itself.
func (l Lease) Lock(tx database.Tx) (*Run, error) {
	run, err := Lock(tx, l.RunID)
	if err == nil && (run.Fence != l.Fence || run.Status != Running) {
		return nil, ErrLeaseLost
	}
	return run, err
}

var putLeasedEntry = [2]string{
	"INSERT INTO journal (app, run_id, " + entryColumns + ") SELECT app, id, " + placeholders(5, entryFieldCount) +
		" FROM runs WHERE " + leased + " AND (stop_intent = '' OR $4)",
	" ON CONFLICT (app, run_id, seq) DO UPDATE SET (" + entryColumns + ") = (" + placeholders(5, entryFieldCount) + ")" +
		" RETURNING seq",
}

// PutEntry checks the lease and stores a journal entry in a single statement. It stores nothing, and
// reports false, if the lease is lost or if the run has been told to stop and evenIfStopping is false.
func (l Lease) PutEntry(tx database.Tx, e *Entry, evenIfStopping bool) (stored bool, err error) {
	query := putLeasedEntry[0] + tx.RowLock(database.ForKeyShare) + putLeasedEntry[1]
	return tx.Get(query, append([]any{l.RunID, l.Fence, evenIfStopping}, e.fields()...), new(int))
}
