package runs

import (
	"fmt"

	"github.com/tierhost/tierhost/records/database"
)

// A Filter selects runs, newest first. An empty field matches every run.
type Filter struct {
	Op, Member, Parent string
	Status             Status
	Since, Until       int64  // A run was created at or after Since, and before Until.
	Before             string // An id.
	Limit              int

	// Logged selects the runs that have logs or an error, and puts the last changed first.
	// Before then goes with ChangedBefore, as the place of the last run that was seen.
	Logged        bool
	ChangedBefore int64
}

// After returns the filter for the runs that follow one.
func (f Filter) After(r *Run) Filter {
	f.Before, f.ChangedBefore = r.ID, r.ChangedAt
	return f
}

// clause returns what follows the condition on the app.
func (f Filter) clause() (clause string, args []any) {
	clause, args = "TRUE", []any{f.Limit}
	and := func(applies bool, test string, values ...any) {
		if !applies {
			return
		}
		places := make([]any, len(values))
		for i, value := range values {
			args = append(args, value)
			places[i] = len(args) + 1
		}
		clause += " AND " + fmt.Sprintf(test, places...)
	}
	and(f.Op != "", "op = $%d", f.Op)
	and(f.Member != "", "member = $%d", f.Member)
	and(f.Parent != "", "parent <> '' AND parent = $%d", f.Parent)
	and(f.Status != "", "status = $%d", f.Status)
	and(f.Since != 0, "created_at >= $%d", f.Since)
	and(f.Until != 0, "created_at < $%d", f.Until)
	if !f.Logged {
		and(f.Before != "", "id < $%d", f.Before)
		return clause + " ORDER BY id DESC LIMIT $2", args
	}
	and(f.Before != "", "(changed_at, id) < ($%d, $%d)", f.ChangedBefore, f.Before)
	// For EXISTS, PostgreSQL would read the logs of all runs.
	return clause + " AND (error <> '' OR (SELECT TRUE" + ofPart(Logs) + ")) ORDER BY changed_at DESC, id DESC LIMIT $2", args
}

// ofPart takes one of this package's constants.
func ofPart(part string) string {
	return " FROM run_details WHERE app = $1 AND run_id = runs.id AND part = '" + part + "'"
}

// List returns the runs that a filter selects.
func List(tx database.Tx, filter Filter) ([]*Run, error) {
	clause, args := filter.clause()
	return where(tx, clause, args...)
}

// EachWith calls use for the runs that a filter selects, with the data of some of their parts. Both are valid only
// during the call, so that a search holds one run at a time.
func EachWith(tx database.Tx, filter Filter, parts []string, use func(run *Run, data [][]byte)) error {
	var row Run
	selected, dest, data := columns, row.fields(), make([][]byte, len(parts))
	for i, part := range parts {
		selected, dest = selected+", (SELECT data"+ofPart(part)+")", append(dest, &data[i])
	}
	clause, args := filter.clause()
	return tx.Each("SELECT "+selected+" FROM runs WHERE app = $1 AND "+clause, args, dest, func() error {
		use(&row, data)
		return nil
	})
}
