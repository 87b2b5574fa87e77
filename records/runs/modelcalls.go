package runs

import "github.com/tierhost/tierhost/records/database"

// The states of a model call besides InDoubt. Answered is also a state of a question.
const (
	Answered   = "answered"
	CallFailed = "failed"
)

// A ModelCall is one request that a run has sent to a model. The migration that creates its table explains each field.
type ModelCall struct {
	RunID                     string
	Seq, Step                 int
	Place, State              string
	InputTokens, OutputTokens int64
	StartedAt                 int64
	Request, Answer, Error    string
}

const modelCallColumns = "run_id, seq, step, place, state, input_tokens, output_tokens, started_at, request, answer, error"

func (c *ModelCall) fields() []any {
	return []any{
		&c.RunID, &c.Seq, &c.Step, &c.Place, &c.State, &c.InputTokens, &c.OutputTokens, &c.StartedAt, &c.Request, &c.Answer, &c.Error,
	}
}

// AddModelCall stores a call that is about to be sent.
func AddModelCall(tx database.Tx, c *ModelCall) error {
	return tx.Exec("INSERT INTO model_calls (app, "+modelCallColumns+") VALUES ("+placeholders(1, 1+len(c.fields()))+")", c.fields()...)
}

// SettleModelCall stores what came of a call.
func SettleModelCall(tx database.Tx, c *ModelCall) error {
	return tx.Exec(`UPDATE model_calls SET state = $4, input_tokens = $5, output_tokens = $6, answer = $7, error = $8
		WHERE app = $1 AND run_id = $2 AND seq = $3`, c.RunID, c.Seq, c.State, c.InputTokens, c.OutputTokens, c.Answer, c.Error)
}

func modelCallsWhere(tx database.Tx, clause string, args ...any) (found []ModelCall, err error) {
	var row ModelCall
	err = tx.Each("SELECT "+modelCallColumns+" FROM model_calls WHERE app = $1 AND run_id = $2 "+clause, args, row.fields(), func() error {
		found = append(found, row)
		return nil
	})
	return found, err
}

// ModelCalls returns up to limit of a run's calls, in order.
func ModelCalls(tx database.Tx, runID string, limit int) ([]ModelCall, error) {
	return modelCallsWhere(tx, "ORDER BY seq LIMIT $3", runID, limit)
}

// AnsweredModelCall returns the call in a place of a step that has an answer, or nil.
func AnsweredModelCall(tx database.Tx, runID string, step int, place string) (*ModelCall, error) {
	found, err := modelCallsWhere(tx, "AND step = $3 AND place = $4 AND state = $5 ORDER BY seq LIMIT 1", runID, step, place, Answered)
	if len(found) == 0 {
		return nil, err
	}
	return &found[0], err
}

// ModelTotals sum up a run's model calls.
type ModelTotals struct {
	Calls, InDoubt            int
	InputTokens, OutputTokens int64
}

// SumModelCalls returns a run's totals.
func SumModelCalls(tx database.Tx, runID string) (t ModelTotals, err error) {
	_, err = tx.Get(`SELECT count(*), count(*) FILTER (WHERE state = 'in_doubt'),
		CAST(coalesce(sum(input_tokens), 0) AS BIGINT), CAST(coalesce(sum(output_tokens), 0) AS BIGINT)
		FROM model_calls WHERE app = $1 AND run_id = $2`, []any{runID}, &t.Calls, &t.InDoubt, &t.InputTokens, &t.OutputTokens)
	return t, err
}
