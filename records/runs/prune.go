package runs

import "github.com/tierhost/tierhost/records/database"

// pruneBatch bounds how long one transaction keeps other writers waiting.
const pruneBatch = 100

// Prune removes expired keys, and some of the finished runs beyond the newest
// keep of each trigger, with the program versions that only they used and that no release has. It reports whether more may be left.
func Prune(tx database.Tx, keep int, now int64) (more bool, err error) {
	versions := map[string]bool{}
	for _, trigger := range []string{Sync, Background} {
		old, err := where(tx, `id IN (
			SELECT id FROM runs WHERE app = $1 AND trigger_kind = $2 AND finished_at > 0
			AND id NOT IN (SELECT run_id FROM moving_runs WHERE app = $1) ORDER BY finished_at DESC, id DESC LIMIT $3 OFFSET $4)`,
			trigger, pruneBatch, keep)
		if err != nil {
			return false, err
		}
		more = more || len(old) == pruneBatch
		for _, r := range old {
			if !r.Status.Finished() {
				more = false // It is broken, stays for review, and would be found again.
				continue
			}
			versions[r.ProgramVersion] = true
			if err := remove(tx, r.ID); err != nil {
				return false, err
			}
		}
	}
	for version := range versions {
		if err := removeIfUnused(tx, version); err != nil {
			return false, err
		}
	}
	return more, tx.Exec("DELETE FROM run_keys WHERE app = $1 AND expires_at <= $2", now)
}

func remove(tx database.Tx, id string) error {
	for _, table := range []string{"run_details", "journal", "signals", "writes"} {
		if err := tx.Exec("DELETE FROM "+table+" WHERE app = $1 AND run_id = $2", id); err != nil {
			return err
		}
	}
	return tx.Exec("DELETE FROM runs WHERE app = $1 AND id = $2", id)
}

func removeIfUnused(tx database.Tx, version string) error {
	used, err := tx.Get(`
		SELECT 1 WHERE EXISTS (SELECT 1 FROM runs WHERE app = $1 AND program_version = $2)
		OR EXISTS (SELECT 1 FROM releases WHERE app = $1 AND program_version = $2)`, []any{version}, new(int))
	if used || err != nil {
		return err
	}
	if err := tx.Exec(`
		DELETE FROM blobs WHERE app = $1 AND digest IN (SELECT digest FROM program_files WHERE app = $1 AND version = $2)
		AND NOT EXISTS (SELECT 1 FROM program_files AS f WHERE f.app = $1 AND f.digest = blobs.digest AND f.version <> $2)`, version); err != nil {
		return err
	}
	return tx.Exec("DELETE FROM program_files WHERE app = $1 AND version = $2", version)
}
