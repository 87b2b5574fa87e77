package journal

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/tierhost/tierhost/host-sdk/internal/base/jsonobject"
	"github.com/tierhost/tierhost/host-sdk/internal/run/lifecycle"
	"github.com/tierhost/tierhost/plugin"
	"github.com/tierhost/tierhost/records/database"
	"github.com/tierhost/tierhost/records/runs"
)

// doFinish tells the harness to send the op's result or error.
var doFinish = []byte(`{"do":"finish"}`)

// settle answers the harness's report that the op can go no further: it has "returned", "thrown" or is "parked".
// If the run is stopping, the answer is the next undo to run. Otherwise it is to finish.
func (j *Journal) settle(ctx context.Context, args jsonobject.Object) ([]byte, error) {
	if j.undoing.Load() {
		return j.nextUndo(ctx)
	}
	stopping, err := j.lease.Check(j.DB.Direct())
	if err != nil {
		return nil, j.interruptIfUnstorable(err)
	}
	if stopping {
		j.undoing.Store(true)
		j.toUndo = j.find(needsUndo)
		slices.Reverse(j.toUndo)
		return j.nextUndo(ctx)
	}
	state, _ := args.String("state")
	if missed := j.find(j.isUnreached); len(missed) > 0 && state != "thrown" {
		return nil, j.fail(plugin.Errorf(plugin.CodeUpstreamFailed,
			"this replay no longer reaches the %s %q; outside its steps, a durable op must not depend on the time, "+
				"on random numbers or on changed packages", missed[0].Kind, missed[0].Name))
	}
	if state == "parked" {
		j.suspend(0)
	}
	return doFinish, nil
}

func needsUndo(entry *runs.Entry) bool { return entry.HasUndo && entry.Status == runs.Completed }

// endsReplay reports whether the replay for the undos must stop at this step. That is so if the step
// has the last undo that the harness needs to learn of, and the op hung or crashed somewhere after it.
func (j *Journal) endsReplay(entry *runs.Entry) bool {
	return j.mustStopEarly() && needsUndo(entry) && j.unreachedUndos == 0
}

func (j *Journal) mustStopEarly() bool {
	return j.Run.StopIntent != "" && (j.Run.StopEarly || j.Run.Stalls > 0)
}

func (j *Journal) nextUndo(ctx context.Context) ([]byte, error) {
	for ; len(j.toUndo) > 0; j.toUndo = j.toUndo[1:] {
		step := j.toUndo[0]
		undo := j.entryAt(runs.Place{Kind: runs.Undo, Name: step.Name, Parent: step.Seq, Occurrence: step.Occurrence})
		switch {
		case undo.Status.Finished():
		case j.isUnreached(step):
			undo.Status = runs.Failed
			undo.Value = stepError{Name: "Error", Message: "the replay no longer reaches its step"}.encode()
			if err := j.save(ctx, &undo); err != nil {
				return nil, err
			}
		case j.wakeTime(&undo) > j.now() || j.Draining():
			j.suspend(max(j.now(), j.wakeTime(&undo)))
			return doFinish, nil
		default:
			return j.startAttempt(ctx, undo, j.policies[step.Seq], step.Value)
		}
	}
	j.ending = lifecycle.Undone
	return doFinish, nil
}

func (j *Journal) runningUndo() *attempt {
	for _, a := range j.running {
		if a.entry.Kind == runs.Undo {
			return a
		}
	}
	return nil
}

// FailRunningUndo records the undo that was running when the process ended as failed.
// Call it after [Journal.Close], and only if that reported one.
func (j *Journal) FailRunningUndo(tx database.Tx, reason string) error {
	undo := j.runningUndo().entry
	undo.Status, undo.FinishedAt = runs.Failed, j.now()
	undo.Value = stepError{Name: "Error", Message: reason}.encode()
	return runs.PutEntry(tx, j.Run.ID, &undo)
}

func (j *Journal) undoFailures() (failures []string) {
	for _, undo := range j.find(func(e *runs.Entry) bool { return e.Kind == runs.Undo && e.Status == runs.Failed }) {
		var thrown stepError
		_ = json.Unmarshal([]byte(undo.Value), &thrown) // If this fails, the line still names the step.
		failures = append(failures, fmt.Sprintf(UndoFailure+"%q failed: %s: %s", undo.Name, thrown.Name, thrown.Message))
	}
	return failures
}

// UndoFailure begins each line that a failed undo adds to its run's error.
const UndoFailure = "the undo of "
