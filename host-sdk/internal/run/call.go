package run

import (
	"cmp"
	"context"
	"time"

	"github.com/tierhost/tierhost/host-sdk/internal/app"
	"github.com/tierhost/tierhost/host-sdk/internal/base/errcode"
	"github.com/tierhost/tierhost/host-sdk/internal/broker/reads"
	"github.com/tierhost/tierhost/host-sdk/internal/effect"
	"github.com/tierhost/tierhost/host-sdk/internal/run/executor"
	"github.com/tierhost/tierhost/host-sdk/internal/run/history"
	"github.com/tierhost/tierhost/host-sdk/internal/run/lifecycle"
	"github.com/tierhost/tierhost/plugin"
	"github.com/tierhost/tierhost/records/runs"
)

// A CallRequest asks for a sync call.
type CallRequest struct {
	Op, Member string
	Input      []byte // JSON; nil is null.
	ID         string // Empty for a new one.
	// Detached lets the op finish if the caller goes away after it has started.
	Detached bool
	// Tracker, if not nil, follows what a live op reads.
	Tracker *reads.Tracker
}

// Call makes a sync call. It uses the app as it was when the request came, whatever is saved meanwhile.
func (e *Engine) Call(ctx context.Context, state *app.State, request CallRequest) Result {
	start := time.Now()
	result := Result{Op: request.Op, Member: request.Member, Trigger: runs.Sync, Status: runs.Failed}
	input, err := CheckCall(state, request)
	if err == nil {
		err = e.gate.enter(ctx)
	}
	if err != nil {
		result.Err = plugin.AsError(err)
	} else {
		defer e.gate.leave()
		if request.Detached {
			ctx = context.WithoutCancel(ctx)
		}
		result.ID = cmp.Or(request.ID, runs.NewID())
		e.executeCall(ctx, state, input, request.Tracker, &result)
	}
	result.Duration = time.Since(start)
	e.OnResult(result)
	return result
}

// CheckCall checks a request, and returns its input in canonical form.
func CheckCall(state *app.State, request CallRequest) ([]byte, error) {
	op, err := FindOp(state, request.Op, request.Member)
	switch err := cmp.Or(CheckCaller(request.Member), err); {
	case err != nil:
		return nil, err
	case op.RunsInBackground():
		return nil, errcode.BadRequest(
			"the op %q runs only in the background; start it with ctx.jobs or `tierhost call --background`", request.Op)
	case request.Input == nil:
		request.Input = []byte("null")
	}
	return executor.CheckValue("input", request.Input, op.Input, &state.Settings.Limits, plugin.CodeBadRequest)
}

// executeCall runs the op, completes result, and queues the run's record.
func (e *Engine) executeCall(ctx context.Context, state *app.State, input []byte, tracker *reads.Tracker, result *Result) {
	ctx, _, release := interruptible(ctx, e.calls)
	defer release()
	now := e.now()
	run := runs.Run{
		ID: result.ID, Op: result.Op, Member: result.Member, Trigger: runs.Sync, Cause: `{"kind":"call"}`,
		CreatedAt: now, StartedAt: now,
	}
	transcript := history.NewTranscript(&state.Settings.Limits)

	outcome := e.Executor.Execute(ctx, executor.Execution{
		Run: run, Version: state.Version, Settings: state.Settings, Input: input, Transcript: transcript,
		Effects: &effect.PlainScope{DB: e.DB, Log: e.Log, RunID: run.ID, Op: run.Op}, Tracker: tracker,
	})

	run.Status, run.Error = lifecycle.FinalStatus(outcome.Kind), errcode.Encode(outcome.Err)
	run.TierGeneration, run.FinishedAt = outcome.TierGeneration, e.now()
	e.History.Add(history.Record{Run: run, Version: state.Version, Input: input, Result: outcome.Result, Transcript: transcript})
	e.sweeper.mayPrune.Store(true)

	result.Status, result.Result, result.Err = run.Status, outcome.Result, outcome.Err
	result.TierGeneration, result.Logs = outcome.TierGeneration, e.Secrets.Mask(transcript.Logs.String())
}

// Load counts the sync calls that are running, and those that wait for their turn.
func (e *Engine) Load() (running, queued int) {
	e.gate.mu.Lock()
	defer e.gate.mu.Unlock()
	return e.gate.running, len(e.gate.queue)
}

// SettingsChanged admits the waiting calls that a raised limit has room for.
func (e *Engine) SettingsChanged() { e.gate.update(func() {}) }
