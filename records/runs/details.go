package runs

import "github.com/tierhost/tierhost/records/database"

// The parts of a run's details. All but the logs are JSON.
const (
	Input    = "input"
	Result   = "result"
	Logs     = "logs"
	Calls    = "calls"
	Attempts = "attempts"
)

// A Detail is one of the large parts of a run.
type Detail struct {
	Data []byte // nil if the run has none.
	Cut  bool
}

// PutDetail stores a part, unless there is nothing to say.
func PutDetail(tx database.Tx, runID, part string, detail Detail) error {
	if len(detail.Data) == 0 && !detail.Cut {
		return nil
	}
	return tx.Exec(`
		INSERT INTO run_details (app, run_id, part, cut, data) VALUES ($1, $2, $3, $4, $5)
		ON CONFLICT (app, run_id, part) DO UPDATE SET cut = excluded.cut, data = excluded.data`,
		runID, part, detail.Cut, append([]byte{}, detail.Data...))
}

// GetDetail returns a part.
func GetDetail(tx database.Tx, runID, part string) (detail Detail, err error) {
	_, err = tx.Get("SELECT cut, data FROM run_details WHERE app = $1 AND run_id = $2 AND part = $3", []any{runID, part}, &detail.Cut, &detail.Data)
	return detail, err
}
