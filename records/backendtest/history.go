package backendtest

import (
	"fmt"
	"testing"

	"github.com/tierhost/tierhost/records/database"
	"github.com/tierhost/tierhost/records/runs"
)

// FillRuns stores sync runs of the op "fill", one for each tenth of a second before now. Run n has the member m(n%100)
// and the input {"order":"order-n."}, and has printed a line. Every 50th has failed.
func FillRuns(t testing.TB, db *database.DB, count int) {
	now := db.Now().UnixMilli()
	const batch = 1000
	for first := 0; first < count; first += batch {
		check(t, db.Write(t.Context(), func(tx database.Tx) error {
			for n := first; n < min(first+batch, count); n++ {
				if err := fillRun(tx, n, now-int64(count-n)*100); err != nil {
					return err
				}
			}
			return nil
		}))
	}
}

func fillRun(tx database.Tx, n int, at int64) error {
	run := &runs.Run{
		ID: runs.NewID(), Op: "fill", Member: fmt.Sprint("m", n%100), Trigger: runs.Sync, Cause: `{"kind":"call"}`,
		Status: runs.Completed, CreatedAt: at, StartedAt: at, FinishedAt: at + int64(n%20+1),
	}
	if n%50 == 0 {
		run.Status, run.Error = runs.Failed, fmt.Sprintf(`{"code":"upstream_failed","message":"no stock for %d"}`, n)
	}
	parts := map[string]string{runs.Input: `{"order":"order-%d."}`, runs.Result: `{"total":%d}`, runs.Logs: "took order %d\n"}
	for part, format := range parts {
		if err := runs.PutDetail(tx, run.ID, part, runs.Detail{Data: fmt.Appendf(nil, format, n)}); err != nil {
			return err
		}
	}
	return runs.Insert(tx, run)
}
