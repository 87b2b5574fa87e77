package operators

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/tierhost/tierhost/host-sdk/api"
	"github.com/tierhost/tierhost/host-sdk/internal/app/egress"
	"github.com/tierhost/tierhost/host-sdk/internal/base/clip"
	"github.com/tierhost/tierhost/host-sdk/internal/base/errcode"
	"github.com/tierhost/tierhost/host-sdk/internal/broker"
	"github.com/tierhost/tierhost/host-sdk/internal/effect"
	"github.com/tierhost/tierhost/host-sdk/internal/run"
	"github.com/tierhost/tierhost/host-sdk/internal/run/executor"
	"github.com/tierhost/tierhost/plugin"
	"github.com/tierhost/tierhost/records/canon"
	"github.com/tierhost/tierhost/records/database"
	"github.com/tierhost/tierhost/records/runs"
)

// maxDepth stops operators whose tools run operators endlessly, each with a budget of its own.
const maxDepth = 8

var serviceFaults = []plugin.Code{plugin.CodeUpstreamFailed, plugin.CodeDeadlineExceeded}

// A toolResult is the outcome of a tool's step: what the model is told, or the run that will give that.
type toolResult struct {
	Text    string `json:"text,omitempty"`
	IsError bool   `json:"is_error,omitempty"`
	Job     string `json:"job,omitempty"`
}

func failure(format string, args ...any) toolResult {
	return toolResult{Text: fmt.Sprintf(format, args...), IsError: true}
}

// useTool answers with a [toolResult]. It fails only if the model can do nothing about the cause.
func (h handlers) useTool(ctx context.Context, call *broker.Call, c *conversation) ([]byte, error) {
	if len(c.toolCalls) == 0 {
		return nil, errcode.BadRequest("the model has asked for no tool")
	}
	result, err := h.tryTool(ctx, call, c, c.toolCalls[0])
	if effect.IsDenial(err) {
		result = failure("A person has not approved this call, so it was not made. Do not ask for it again.")
	} else if err != nil {
		return nil, err
	}
	result.Text = clip.Text(result.Text, call.Settings.Limits.ToolResultBytes)
	return broker.Encode(result)
}

func (h handlers) tryTool(ctx context.Context, call *broker.Call, c *conversation, asked api.ToolCall) (toolResult, error) {
	tool := c.operator.Tool(asked.Name)
	arguments, err := canon.Normalize([]byte(cmp.Or(strings.TrimSpace(asked.Arguments), "{}")), call.Settings.Limits.JSONDepth)
	switch {
	case err != nil:
		return failure("The arguments are not JSON: %v", err), nil
	case canon.KindOf(arguments) != canon.KindObject:
		return failure("The arguments must be a JSON object."), nil
	case tool.Template != nil:
		return h.invoke(ctx, call, *tool.Template, arguments)
	}
	input, err := tool.Input(arguments)
	if err != nil {
		return failure("The arguments are refused: %v", err), nil
	}
	return h.startOp(ctx, call, tool.Op, input, slices.Contains(c.brokenOff, asked.Name))
}

// invoke takes a copy of the template, so that it can demand approval.
func (h handlers) invoke(ctx context.Context, call *broker.Call, template egress.Template, params []byte) (toolResult, error) {
	template.Approval = template.Approval || template.Write
	request, err := template.Bind(params)
	if err != nil {
		return failure("The arguments are refused: %v", err), nil
	}
	text, err := h.web.Invoke(ctx, call, request)
	if err != nil && !template.Write && slices.Contains(serviceFaults, plugin.AsError(err).Code) {
		return failure("%v", err), nil
	}
	var answer egress.Answer
	if decodeErr := json.Unmarshal(text, &answer); decodeErr != nil {
		return toolResult{}, cmp.Or(err, decodeErr)
	}
	if template.Write && answer.Status >= http.StatusInternalServerError {
		// The model would ask again, and that would be a second write. The step's next attempt repeats this one safely.
		return toolResult{}, plugin.Errorf(plugin.CodeUpstreamFailed,
			"the service answered %d to the template %q, which may have taken effect", answer.Status, template.Name)
	}
	if answer.BodyBase64 != nil {
		answer.Body = fmt.Sprintf("(binary data of the type %s)", answer.ContentType)
	}
	return toolResult{Text: fmt.Sprintf("HTTP %d\n%s", answer.Status, answer.Body), IsError: answer.Status >= http.StatusBadRequest}, nil
}

// startOp starts a background run in one transaction with its record in the journal, so it is started exactly once.
// If it may repeat a part of an earlier run's work, a person must see it, whatever they have approved.
func (h handlers) startOp(ctx context.Context, call *broker.Call, name string, input []byte, mayRepeat bool) (toolResult, error) {
	// The run is of today's version of the op, which may write where the operator's version did not.
	state := h.engine.Workspace.Last()
	op, err := run.FindOp(state, name, call.Member)
	if err != nil {
		return toolResult{}, err
	}
	if call.Depth >= maxDepth {
		return failure("Tools have started one another %d times, so this one is not started.", call.Depth), nil
	}
	if input, err = executor.CheckValue("input", input, op.Input, &call.Settings.Limits, plugin.CodeBadRequest); err != nil {
		return failure("The arguments are refused: %v", err), nil
	}
	e := &effect.Effect{Name: runs.ToolPrefix + name, NeedsApproval: !op.ReadOnly || !call.Manifest.Ops[name].ReadOnly, NeedsOwnApproval: mayRepeat}
	if e.NeedsApproval {
		shown, err := broker.Encode(egress.Message{Method: "CALL", URL: "op:" + name, Headers: map[string]string{}, Body: string(input)})
		if err := cmp.Or(call.CheckMayWrite(), err); err != nil {
			return toolResult{}, err
		}
		e.Label, e.Fingerprint = fmt.Sprintf("tool %q", name), fmt.Sprintf("%x", sha256.Sum256(shown))
		e.Description = string(h.engine.Secrets.Masker().JSON(shown))
	}
	e.Apply = func(tx database.Tx) (_ []byte, err error) {
		var result toolResult
		skipped := false
		result.Job, err = h.engine.StartIn(tx, run.StartRequest{
			State: state, Op: name, Member: call.Member, Input: input, Cause: runs.ToolCause,
			Parent: call.RunID, Depth: call.Depth + 1, OnSkip: func() { skipped = true },
		})
		if skipped {
			call.NoteSkip()
			result = failure("The op is at its limit of concurrent runs, so it was not started.")
		}
		text, _ := json.Marshal(result) // Strings always encode.
		return text, err
	}
	var result toolResult
	text, err := call.Perform(ctx, e)
	if err != nil {
		return result, err
	}
	err = json.Unmarshal(text, &result)
	return result, err
}

// A jobReport is how the run of a tool has ended.
type jobReport struct {
	Status api.Status
	Result json.RawMessage
	Error  *plugin.Error
}

func (r jobReport) result() toolResult {
	switch {
	case r.Status == api.StatusCompleted:
		return toolResult{Text: string(r.Result)}
	case r.Error.IsApp() && canon.IsNull(r.Error.Data):
		return failure("%s: %s", r.Error.Code, r.Error.Message)
	case r.Error.IsApp():
		return failure("%s: %s\n%s", r.Error.Code, r.Error.Message, r.Error.Data)
	case r.Status == api.StatusFailed && r.Error != nil:
		line, _, _ := strings.Cut(r.Error.Message, "\n") // The trace is of no use to it.
		return failure("%s", line)
	}
	return failure("The op did not finish (%s), and may have done a part of its work.", r.Status)
}
