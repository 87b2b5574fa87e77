package history

import (
	"encoding/json"

	"github.com/tierhost/tierhost/host-sdk/api"
	"github.com/tierhost/tierhost/host-sdk/internal/base/errcode"
	"github.com/tierhost/tierhost/records/database"
	"github.com/tierhost/tierhost/records/runs"
)

const maxModelCallsShown = 200

// A ModelRequest is what a run's record keeps of a request to a model.
type ModelRequest struct {
	Model    string             `json:"model"`
	Operator string             `json:"operator,omitempty"`
	Budget   *api.Budget        `json:"budget,omitempty"`
	Messages []api.ModelMessage `json:"messages"`
}

func (v *view) readModelCalls(tx database.Tx) error {
	totals, err := runs.SumModelCalls(tx, v.ID)
	if err != nil || totals.Calls == 0 {
		return err
	}
	v.Usage = api.Usage{InputTokens: totals.InputTokens, OutputTokens: totals.OutputTokens}
	if totals.Calls > maxModelCallsShown {
		v.Truncated = append(v.Truncated, "model_calls")
	}
	calls, err := runs.ModelCalls(tx, v.ID, maxModelCallsShown)
	for _, call := range calls {
		var request ModelRequest
		var answer struct {
			api.ModelCall
			ID string // Of an image's blob.
		}
		_ = json.Unmarshal(v.masker.JSON([]byte(call.Request)), &request)
		_ = json.Unmarshal(v.masker.JSON([]byte(call.Answer)), &answer)
		shown := api.ModelCall{
			Step: call.Step, Model: request.Model, Operator: request.Operator, State: call.State, Messages: request.Messages,
			Text: answer.Text, ToolCalls: answer.ToolCalls, StopReason: answer.StopReason, Blob: answer.ID,
			Usage: api.Usage{InputTokens: call.InputTokens, OutputTokens: call.OutputTokens}, StartedAt: timeOf(call.StartedAt),
		}
		if failure := errcode.Decode(call.Error); failure != nil {
			shown.Error = v.masker.Text(failure.Message)
		}
		v.ModelCalls, v.Budget = append(v.ModelCalls, shown), request.Budget
	}
	return err
}
