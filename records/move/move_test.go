package move

import (
	"errors"
	"strings"
	"testing"

	"github.com/tierhost/tierhost/records/backendtest"
	"github.com/tierhost/tierhost/records/database"
	"github.com/tierhost/tierhost/records/runs"
	"github.com/tierhost/tierhost/records/secrets"
)

func TestAMoveThatIsCutOffLosesNoRun(t *testing.T) {
	side := func() Side {
		db := backendtest.SQLite(t)()
		return Side{db, secrets.NewStore(db, "", "")}
	}
	from, to, elsewhere := side(), side(), side()
	run := &runs.Run{ID: runs.NewID(), Durable: true, Status: runs.Waiting, DueAt: 7}
	// This is how the source is left if the target's commit never comes.
	if err := from.DB.Write(t.Context(), func(tx database.Tx) error {
		insertErr := runs.Insert(tx, run)
		_, err := markMoved(tx, to.DB.String())
		return errors.Join(insertErr, err)
	}); err != nil {
		t.Fatal(err)
	}
	if _, err := App(t.Context(), from, elsewhere, func(string) {}); err == nil || !strings.Contains(err.Error(), "copy there again first") {
		t.Errorf("a copy to another target gave %v", err)
	}
	if result, err := App(t.Context(), from, to, func(string) {}); err != nil || result.MovedRuns != 1 {
		t.Fatal(result, err)
	}
	left, _ := runs.Get(from.DB.Direct(), run.ID)
	if arrived, _ := runs.Get(to.DB.Direct(), run.ID); *arrived != *run || left.Status != runs.Interrupted {
		t.Errorf("%+v arrived, and %+v was left", arrived, left)
	}
}
