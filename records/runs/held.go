package runs

import "github.com/tierhost/tierhost/records/database"

// A held run is a queued one that a host could not begin. It has no job until its due time.

// RetryHeld makes the held runs due now. It skips those that another transaction has locked.
func RetryHeld(tx database.Tx) error {
	tx.Announce(Topic)
	return tx.Exec(`UPDATE runs SET due_at = $3 WHERE app = $1 AND id IN (
		SELECT id FROM runs WHERE app = $1 AND held_since > 0 AND status = $2 AND job_id = 0`+
		tx.RowLock(database.ForUpdateSkipLocked)+")", Queued, tx.Now())
}

// CountHeld counts the runs that are held, and those that are being tried again.
func CountHeld(tx database.Tx) (count int, err error) {
	_, err = tx.Get("SELECT count(*) FROM runs WHERE app = $1 AND held_since > 0 AND finished_at = 0", nil, &count)
	return count, err
}

// SetProgramVersion moves a run that this transaction has locked to another version.
func SetProgramVersion(tx database.Tx, r *Run, version string) error {
	r.ProgramVersion = version
	return tx.Exec("UPDATE runs SET program_version = $3 WHERE app = $1 AND id = $2", r.ID, version)
}
