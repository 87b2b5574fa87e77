package runs

import (
	"github.com/tierhost/tierhost/records/database"
	"github.com/tierhost/tierhost/records/programs"
)

// pruneBatch bounds how long one transaction holds its locks.
const pruneBatch = 400

// Prune removes a batch of finished runs beyond the newest keep of each trigger, the program versions
// that only they used, and expired keys. It reports whether more runs may be left to remove.
func Prune(tx database.Tx, keep int, now int64) (more bool, err error) {
	if err := tx.Lock("prune"); err != nil {
		return false, err
	}
	// Most apps call no model, and a busy one prunes thousands of runs a second.
	callsModels, err := tx.Get("SELECT 1 FROM model_calls WHERE app = $1 LIMIT 1", nil, new(int))
	if err != nil {
		return false, err
	}
	versions := map[string]bool{}
	for _, trigger := range []string{Sync, Background} {
		old, err := where(tx, `id IN (
			SELECT id FROM runs WHERE app = $1 AND trigger_kind = $2 AND finished_at > 0
			AND id NOT IN (SELECT run_id FROM moving_runs WHERE app = $1)
			ORDER BY finished_at DESC, id DESC LIMIT $3 OFFSET $4)`+tx.RowLock(database.ForUpdateSkipLocked),
			trigger, pruneBatch, keep)
		if err != nil {
			return false, err
		}
		more = more || len(old) == pruneBatch
		for _, r := range old {
			if !r.Status.Finished() {
				more = false // This run is inconsistent. It stays for review, and the next batch would find it again.
				continue
			}
			versions[r.ProgramVersion] = true
			if err := remove(tx, r, callsModels); err != nil {
				return false, err
			}
		}
	}
	for version := range versions {
		if err := programs.RemoveIfUnused(tx, version); err != nil {
			return false, err
		}
	}
	return more, tx.Exec("DELETE FROM run_keys WHERE app = $1 AND expires_at <= $2", now)
}

func remove(tx database.Tx, r *Run, callsModels bool) error {
	tables := []string{"run_details", "writes"}
	if r.Trigger != Sync {
		tables = append(tables, "journal", "signals", "questions")
	}
	if callsModels {
		tables = append(tables, "model_calls")
	}
	for _, table := range tables {
		if err := tx.Exec("DELETE FROM "+table+" WHERE app = $1 AND run_id = $2", r.ID); err != nil {
			return err
		}
	}
	return tx.Exec("DELETE FROM runs WHERE app = $1 AND id = $2", r.ID)
}

// PruneStrays removes the writes and model calls from before a time that belong to no stored run. They are left
// behind when a host dies before it has recorded a sync run.
func PruneStrays(tx database.Tx, before int64) error {
	for table, time := range map[string]string{"writes": "updated_at", "model_calls": "started_at"} {
		err := tx.Exec("DELETE FROM "+table+" WHERE app = $1 AND "+time+" < $2 "+
			"AND NOT EXISTS (SELECT 1 FROM runs WHERE runs.app = $1 AND runs.id = "+table+".run_id)", before)
		if err != nil {
			return err
		}
	}
	return nil
}
