// Package move copies an app from one database to another, and hands its unfinished runs over.
//
// No transaction spans both. So the source's runs are marked as moved before the target commits, and can
// never resume in both places. What they were is kept until it has, so a move that is cut off can be made again.
package move

import (
	"context"
	"fmt"

	"github.com/tierhost/tierhost/records"
	"github.com/tierhost/tierhost/records/canon"
	"github.com/tierhost/tierhost/records/database"
	"github.com/tierhost/tierhost/records/runs"
	"github.com/tierhost/tierhost/records/secrets"
)

// A Side is a database that no host serves the app from.
type Side struct {
	DB      *database.DB
	Secrets *secrets.Store
}

// A Result counts what was copied.
type Result struct {
	Rows      map[string]int64 // By table.
	MovedRuns int64
}

// App copies everything or nothing. It tells progress of each row.
func App(ctx context.Context, from, to Side, progress func(table string)) (result Result, err error) {
	target := to.DB.String()
	err = to.DB.WriteIn(ctx, database.Everything, func(dst database.Tx) error {
		held, err := database.HoldsApp(dst)
		if err != nil {
			return err
		}
		if err := from.DB.WriteIn(ctx, database.Everything, func(src database.Tx) error { return settle(src, dst, target) }); err != nil {
			return err
		}
		if held {
			return records.Refuse(records.Conflict, "%s holds this app already; copy to a database that does not", target)
		}
		return from.DB.WriteIn(ctx, database.Everything, func(src database.Tx) (err error) {
			// A command that is executing a run writes its journal under the run's row lock alone.
			if err := src.Exec("SELECT id FROM runs WHERE app = $1 AND finished_at = 0" + src.RowLock(database.ForUpdate)); err != nil {
				return err
			}
			if result.Rows, err = copyTables(ctx, src, dst, progress); err != nil {
				return err
			}
			if err := secrets.Reseal(dst, from.Secrets, to.Secrets); err != nil {
				return err
			}
			// The jobs stay behind. A host makes new ones for the runs that lack them.
			if err := dst.Exec("UPDATE runs SET job_id = 0 WHERE app = $1 AND finished_at = 0"); err != nil {
				return err
			}
			result.MovedRuns, err = markMoved(src, target)
			return err
		})
	})
	if err != nil {
		return Result{}, err
	}
	return result, from.DB.WriteIn(context.WithoutCancel(ctx), database.Everything, func(src database.Tx) error { return settle(src, to.DB.Direct(), target) })
}

func copyTables(ctx context.Context, src, dst database.Tx, progress func(string)) (map[string]int64, error) {
	counts := map[string]int64{}
	for _, table := range database.Tables {
		count, err := database.CopyTable(src, dst, table, func() error {
			progress(table)
			return context.Cause(ctx)
		})
		if counts[table] = count; err != nil {
			return nil, fmt.Errorf("copying %s: %w", table, err)
		}
	}
	return counts, nil
}

func markMoved(src database.Tx, target string) (count int64, err error) {
	if err := src.Exec("INSERT INTO moving_runs SELECT app, id, $2, status, error FROM runs WHERE app = $1 AND finished_at = 0", target); err != nil {
		return 0, err
	}
	reason := fmt.Sprintf(`{"code":"conflict","message":%s}`, canon.AppendString(nil, "the run was moved to "+target+", and goes on there"))
	if err := src.Exec("UPDATE runs SET status = $2, error = $3, finished_at = $4 WHERE app = $1 AND finished_at = 0", runs.Interrupted, reason, src.Now()); err != nil {
		return 0, err
	}
	_, err = src.Get("SELECT count(*) FROM moving_runs WHERE app = $1", nil, &count)
	return count, err
}

// settle completes a move if the data has arrived at the target, and otherwise gives the source its runs back.
func settle(src, dst database.Tx, target string) error {
	var ids []string
	var id, begunTo string
	if err := src.Each("SELECT run_id, target FROM moving_runs WHERE app = $1", nil, []any{&id, &begunTo}, func() error {
		ids = append(ids, id)
		return nil
	}); err != nil || len(ids) == 0 {
		return err
	}
	if begunTo != target {
		return records.Refuse(records.Conflict, "a copy to %s was cut off, and may hold this app's unfinished runs; copy there again first", begunTo)
	}
	// They were stored together. Those that have finished there since may have been pruned.
	arrived := false
	for i := 0; i < len(ids) && !arrived; i++ {
		var err error
		if arrived, err = dst.Get("SELECT 1 FROM runs WHERE app = $1 AND id = $2", []any{ids[i]}, new(int)); err != nil {
			return err
		}
	}
	for _, id := range ids {
		var err error
		if arrived {
			err = runs.WithdrawRequests(src, id)
		} else {
			err = src.Exec("UPDATE runs SET finished_at = 0, (status, error) = (SELECT status, error FROM moving_runs WHERE app = $1 AND run_id = $2) WHERE app = $1 AND id = $2", id)
		}
		if err != nil {
			return err
		}
	}
	return src.Exec("DELETE FROM moving_runs WHERE app = $1")
}
