package optest

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/tierhost/tierhost/host-sdk/internal/jobs"
	"github.com/tierhost/tierhost/host-sdk/internal/runner"
	"github.com/tierhost/tierhost/plugin"
	"github.com/tierhost/tierhost/records/canon"
	"github.com/tierhost/tierhost/records/runs"
)

// call makes a call, takes every run that it starts as far as that can go, and checks what came of it.
func (w *world) call(ctx context.Context, c Call) (run runner.Run, err error) {
	_, undeclared := runner.FindOp(w.Workspace.Last(), c.Op, runner.DefaultMember)
	if err := cmp.Or(undeclared, c.validate()); err != nil {
		return run, err
	}
	var recorded *recording
	if c.HostCalls != nil {
		recorded = newRecording(*c.HostCalls)
	}
	w.recording.Store(recorded)
	w.signals, w.approvals, w.steps, w.failed = slices.Clone(c.Signals), c.Approvals, 0, nil
	run = w.begin(ctx, c)
	if err = w.drive(ctx, run.ID); err == nil && run.Trigger == runs.Background && run.ID != "" {
		run, err = w.outcome(run.ID)
	}
	if recorded != nil {
		// A failure explains the calls that are missing, and so comes before them.
		err = cmp.Or(recorded.departure(run.Err == nil || c.check(run) == ""), err)
	}
	switch err = cmp.Or(w.network.unanswered(), err); {
	case err != nil:
		return run, err
	case c.check(run) != "":
		return run, outcomeError(c.check(run))
	case len(w.signals) > 0:
		return run, fmt.Errorf("it could not be sent the signal %q, as it is not durable or never came to that wait", w.signals[0].Name)
	case len(w.approvals) > 0:
		return run, errors.New(`it asked for fewer approvals than "approvals" lists`)
	}
	for _, other := range w.failed {
		if other.ID != run.ID && !c.OthersMayFail {
			return run, fmt.Errorf("a run of %s that it started is %s (\"others_may_fail\": true allows that): %w", other.Op, other.Status, other.Err)
		}
	}
	unheard, err := runs.PendingSignal(w.db.Direct(), run.ID)
	if unheard != "" {
		err = fmt.Errorf("it never waited for the signal %q", unheard)
	}
	return run, err
}

// An outcomeError says that a run made the right calls, and came to something else than expected.
type outcomeError string

func (e outcomeError) Error() string { return string(e) }

func (c Call) validate() error {
	switch {
	case c.RunID != "" && !runs.IsID(c.RunID):
		return errors.New("its run_id is not run_ and 32 hex digits")
	case c.Cause != nil && !bytes.HasPrefix(c.Cause, []byte("{")):
		return errors.New(`its cause is not an object such as {"kind": "manual"}`)
	case c.Status != "" && !c.Status.Known():
		return fmt.Errorf("%q is not a status; choose from %q", c.Status, runs.Statuses())
	}
	return nil
}

// begin makes a sync call, or stores a background run.
func (w *world) begin(ctx context.Context, c Call) runner.Run {
	state, member := w.Workspace.Last(), cmp.Or(c.Member, runner.DefaultMember)
	if op := state.Manifest.Ops[c.Op]; !c.Background && (op == nil || !op.BackgroundOnly && !op.Durable) {
		return w.Runner.Invoke(ctx, state, runner.Request{ID: c.RunID, Op: c.Op, Member: member, Input: c.Input})
	}
	cause, _ := canon.Normalize(c.Cause, maxDepth) // nil if there is none.
	id, err := w.Jobs.Start(ctx, jobs.Request{ID: c.RunID, Op: c.Op, Member: member, Input: c.Input, Cause: string(cause)})
	return runner.Run{ID: id, Trigger: runs.Background, Status: runs.Failed, Err: plugin.AsError(err)}
}

func (w *world) outcome(id string) (runner.Run, error) {
	view, err := w.Jobs.Recorder.Show(id)
	return runner.Run{ID: id, Status: runs.Status(view.Status), Result: view.Result, Err: view.Error}, err
}

// drive does the first thing that can be done, again and again. Time passes only when there is nothing else.
func (w *world) drive(ctx context.Context, id string) error {
	for moved := true; moved; {
		unfinished, err := runs.Unfinished(w.db.Direct(), "", maxActivations)
		moved = false
		for _, move := range []func(context.Context, string, []*runs.Run) (bool, error){w.signal, w.activate, w.approve, w.passTime} {
			if err == nil && !moved {
				moved, err = move(ctx, id, unfinished)
			}
		}
		if err = cmp.Or(err, context.Cause(ctx), w.network.unanswered()); err != nil {
			return err
		}
		if r := w.recording.Load(); r != nil && r.departure(false) != nil {
			break
		}
	}
	return nil
}

func (w *world) signal(ctx context.Context, id string, unfinished []*runs.Run) (bool, error) {
	if len(w.signals) == 0 || !slices.ContainsFunc(unfinished, func(run *runs.Run) bool { return run.ID == id && run.Durable }) {
		return false, nil
	}
	journal, err := runs.Journal(w.db.Direct(), id)
	due := slices.IndexFunc(w.signals, func(s Signal) bool {
		return s.Wait == 0 || slices.ContainsFunc(journal, func(entry *runs.Entry) bool {
			return entry.Place == runs.Place{Kind: runs.Wait, Name: s.Name, Occurrence: s.Wait} && entry.Status == runs.Waiting
		})
	})
	if err != nil || due < 0 {
		return false, err
	}
	s := w.signals[due]
	w.signals = slices.Delete(w.signals, due, due+1)
	return true, w.Jobs.SendSignal(ctx, id, s.Name, s.Payload)
}

func (w *world) activate(ctx context.Context, _ string, unfinished []*runs.Run) (bool, error) {
	next := slices.IndexFunc(unfinished, func(run *runs.Run) bool { return run.Status == runs.Queued && !run.Blocked })
	if next < 0 {
		return false, nil
	}
	if w.steps++; w.steps > maxActivations {
		return false, fmt.Errorf("its runs were still going on after %d activations; give the op an end for tests", maxActivations)
	}
	w.Jobs.Activate(ctx, unfinished[next].ID)
	return true, nil
}

func (w *world) approve(ctx context.Context, _ string, _ []*runs.Run) (bool, error) {
	pending, err := w.Jobs.Recorder.ApprovalIDs(w.Jobs.Now())
	if err != nil || len(pending) == 0 || len(w.approvals) == 0 {
		return false, err
	}
	decision := w.approvals[0]
	w.approvals = w.approvals[1:]
	return true, w.Jobs.Answer(ctx, pending[0], decision)
}

func (w *world) passTime(ctx context.Context, _ string, _ []*runs.Run) (bool, error) {
	sleepers, err := runs.Due(w.db.Direct(), runs.Waiting, math.MaxInt64, 1)
	if err != nil || len(sleepers) == 0 {
		return false, err
	}
	w.ahead.Add(int64(max(0, time.UnixMilli(sleepers[0].DueAt).Sub(w.Jobs.Now()))))
	return true, w.Jobs.Wake(ctx)
}
