package runs

import "github.com/tierhost/tierhost/records/database"

// Count returns the number of runs in a status.
func Count(tx database.Tx, status Status) (count int, err error) {
	_, err = tx.Get("SELECT count(*) FROM runs WHERE app = $1 AND status = $2", []any{status}, &count)
	return count, err
}

// An Ending is how a run finished.
type Ending struct {
	Op                    string
	Status                Status
	CreatedAt, FinishedAt int64
}

// EachEnding calls use for up to limit runs of a trigger that finished at or after a time, the latest first.
func EachEnding(tx database.Tx, trigger string, since int64, limit int, use func(Ending)) error {
	var row Ending
	return tx.Each(`SELECT op, status, created_at, finished_at FROM runs
		WHERE app = $1 AND trigger_kind = $2 AND finished_at > 0 AND finished_at >= $3 ORDER BY finished_at DESC LIMIT $4`,
		[]any{trigger, since, limit}, []any{&row.Op, &row.Status, &row.CreatedAt, &row.FinishedAt}, func() error {
			use(row)
			return nil
		})
}

// Changed returns up to limit runs that were written after a time by the database's clock, latest first.
func Changed(tx database.Tx, since int64, limit int) ([]*Run, error) {
	return where(tx, "changed_at > $2 ORDER BY changed_at DESC LIMIT $3", since, limit)
}

// Unfinished returns up to limit unfinished runs, in order of id, starting after the given one.
func Unfinished(tx database.Tx, after string, limit int) ([]*Run, error) {
	return where(tx, "id > $2 AND finished_at = 0 ORDER BY id LIMIT $3", after, limit)
}

// VersionsInUse returns up to limit program versions of unfinished runs, other than the given one. Those whose
// runs are due soonest come first, and then those of the newest runs.
func VersionsInUse(tx database.Tx, except string, limit int) (versions []string, err error) {
	var version string
	err = tx.Each(`SELECT program_version FROM runs WHERE app = $1 AND status IN ($2, $3, $4, $5) AND program_version <> $6
		GROUP BY program_version ORDER BY min(nullif(due_at, 0)) NULLS LAST, max(id) DESC LIMIT $7`,
		[]any{Queued, Running, Waiting, NeedsReview, except, limit}, []any{&version}, func() error {
			versions = append(versions, version)
			return nil
		})
	return versions, err
}

const due = "status = $2 AND due_at > 0 AND due_at <= $3"

// Due returns up to limit runs in a status whose due time has passed, earliest first.
func Due(tx database.Tx, status Status, now int64, limit int) ([]*Run, error) {
	return where(tx, due+" ORDER BY due_at LIMIT $4", status, now, limit)
}

// LockDue is [Due] with a lock on each run. It skips the runs that another transaction has locked.
func LockDue(tx database.Tx, status Status, now int64, limit int) ([]*Run, error) {
	return where(tx, due+" ORDER BY due_at LIMIT $4"+tx.RowLock(database.ForUpdateSkipLocked), status, now, limit)
}

// LockStranded is [LockDue] for the queued runs whose job River no longer offers.
// That happens when a host takes a job and dies before it claims the run.
func LockStranded(tx database.Tx, now int64, limit int) ([]*Run, error) {
	return where(tx, due+`
		AND NOT EXISTS (SELECT 1 FROM river_job WHERE river_job.id = runs.job_id AND river_job.state = 'available')
		LIMIT $4`+tx.RowLock(database.ForUpdateSkipLocked), Queued, now, limit)
}

// DueTimes holds the earliest due time among the runs in each status, or 0 if there is none.
type DueTimes struct {
	Waiting, Running, Queued int64
	JobWaiters               bool // Whether [LockJobWaiters] would find a run.
}

// NextDue returns the earliest due times, in one query.
func NextDue(tx database.Tx) (next DueTimes, err error) {
	const earliest = "SELECT coalesce(min(due_at), 0) FROM runs WHERE app = $1 AND due_at > 0 AND status = "
	_, err = tx.Get("SELECT ("+earliest+"$2), ("+earliest+"$3), ("+earliest+"$4), "+
		"EXISTS (SELECT 1 FROM runs WHERE app = $1 AND "+jobIsOver+")",
		[]any{Waiting, Running, Queued}, &next.Waiting, &next.Running, &next.Queued, &next.JobWaiters)
	return next, err
}

// HasJobs reports whether a queued run waits for a host to take its job.
func HasJobs(tx database.Tx) (bool, error) {
	return tx.Get("SELECT 1 FROM runs WHERE app = $1 AND status = $2 AND due_at > 0 AND job_id <> 0 LIMIT 1", []any{Queued}, new(int))
}
