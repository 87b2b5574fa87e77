// Package runner executes ops, and takes a sync call from its request to its record.
package runner

import (
	"cmp"
	"context"
	"time"

	"github.com/tierhost/tierhost/host-sdk/internal/app"
	"github.com/tierhost/tierhost/host-sdk/internal/app/config"
	"github.com/tierhost/tierhost/host-sdk/internal/base/errcode"
	"github.com/tierhost/tierhost/host-sdk/internal/run/history"
	"github.com/tierhost/tierhost/host-sdk/internal/tier"
	"github.com/tierhost/tierhost/plugin"
	"github.com/tierhost/tierhost/records/runs"
)

// DefaultMember calls when nobody is named.
const DefaultMember = "dev"

// A Request asks for a sync call.
type Request struct {
	Op, Member string
	Input      []byte // JSON; nil is null.
	ID         string // Empty for a new one.
	// Detached lets the op finish if the caller goes away once it has its turn.
	Detached bool
}

// A Run is the outcome of a request, or of one activation of a background run.
type Run struct {
	ID             string // Empty if the request was refused before it became a run.
	Op, Member     string
	Trigger        string
	Status         runs.Status
	Result         []byte
	Err            *plugin.Error
	Logs           string
	Duration       time.Duration
	TierGeneration int
}

// A Runner runs the sync calls of one app.
type Runner struct {
	executor *Executor
	recorder *history.Recorder
	observe  func(Run)
	now      func() time.Time
	gate     gate

	aborted context.Context
	abort   context.CancelFunc
}

// New returns a runner that tells observe of each outcome, before the caller hears of it.
func New(workspace *app.Workspace, executor *Executor, recorder *history.Recorder, observe func(Run), now func() time.Time) *Runner {
	r := &Runner{executor: executor, recorder: recorder, observe: observe, now: now}
	r.gate.settings = func() *config.Settings { return workspace.Last().Settings }
	r.aborted, r.abort = context.WithCancel(context.Background())
	return r
}

// Invoke makes one call, on the app as it was when the request came.
func (r *Runner) Invoke(ctx context.Context, state *app.State, request Request) Run {
	start := time.Now()
	run := Run{Op: request.Op, Member: request.Member, Trigger: runs.Sync, Status: runs.Failed}
	input, err := admit(state, request)
	if err == nil {
		err = r.gate.enter(ctx)
	}
	if run.Err = plugin.AsError(err); err == nil {
		defer r.gate.leave()
		if request.Detached {
			ctx = context.WithoutCancel(ctx)
		}
		run.ID = cmp.Or(request.ID, runs.NewID())
		r.execute(ctx, state, &run, input)
	}
	run.Duration = time.Since(start)
	r.observe(run)
	return run
}

// admit checks a request, and returns its input in canonical form.
func admit(state *app.State, request Request) ([]byte, error) {
	op, err := FindOp(state, request.Op, request.Member)
	switch {
	case request.Member == app.SystemMember:
		return nil, plugin.Errorf(plugin.CodeForbidden, "the member %q is the app's own; call as another", app.SystemMember)
	case err != nil:
		return nil, err
	case op.BackgroundOnly || op.Durable:
		return nil, plugin.Errorf(plugin.CodeBadRequest, "the op %q runs only in the background; start it with ctx.jobs or `tierhost call --background`", request.Op)
	case request.Input == nil:
		request.Input = []byte("null")
	}
	return CheckValue("input", request.Input, op.Input, &state.Settings.Limits, plugin.CodeBadRequest)
}

func (r *Runner) execute(ctx context.Context, state *app.State, run *Run, input []byte) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer context.AfterFunc(r.aborted, func() { cancel(tier.ErrClosed) })()

	now := r.now().UnixMilli()
	record := history.Record{Version: state.Version, Input: input, Transcript: history.NewTranscript(state.Settings.Limits.LogBytes), Run: runs.Run{
		ID: run.ID, Op: run.Op, Member: run.Member, Trigger: runs.Sync, Cause: `{"kind":"call"}`, CreatedAt: now, StartedAt: now,
	}}
	run.Result, run.Err = r.executor.Execute(ctx, Execution{
		Run: &record.Run, Version: state.Version, Settings: state.Settings, Input: input, Transcript: record.Transcript,
	})
	run.TierGeneration, run.Status, run.Logs = record.Run.TierGeneration, StatusOf(run.Err), r.executor.Broker.Masks.Text(record.Transcript.Logs.String())
	if record.Run.Status, record.Run.FinishedAt, record.Result = run.Status, r.now().UnixMilli(), run.Result; run.Err != nil {
		record.Run.Error = errcode.Encode(run.Err)
	}
	r.recorder.Add(record)
}

// StatusOf gives the status of a run that ends with err.
func StatusOf(err *plugin.Error) runs.Status {
	switch {
	case err == nil:
		return runs.Completed
	case err.Code == plugin.CodeDeadlineExceeded:
		return runs.TimedOut
	}
	return runs.Failed
}

// Load counts the calls that are running and those that wait for their turn.
func (r *Runner) Load() (running, queued int) {
	r.gate.mu.Lock()
	defer r.gate.mu.Unlock()
	return r.gate.running, len(r.gate.queue)
}

// Refresh admits the waiting calls that newly raised limits have room for.
func (r *Runner) Refresh() { r.gate.update(func() {}) }

// Drain refuses new and waiting calls, and returns once the running ones are
// over. When ctx ends it cuts them short.
func (r *Runner) Drain(ctx context.Context) {
	r.gate.update(func() { r.gate.closed = true })
	defer context.AfterFunc(ctx, r.abort)()
	r.gate.inside.Wait()
}
