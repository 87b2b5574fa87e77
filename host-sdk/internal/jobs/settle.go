package jobs

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"github.com/tierhost/tierhost/host-sdk/internal/base/jsonobject"
	"github.com/tierhost/tierhost/plugin"
	"github.com/tierhost/tierhost/records/database"
	"github.com/tierhost/tierhost/records/runs"
)

// settle hears that the op can go no further: it has "returned", "thrown" or is
// "parked". The answer is the next undo to run, or else to finish.
func (j *journal) settle(ctx context.Context, args jsonobject.Object) ([]byte, error) {
	stopping := j.unwinding.Load()
	if !stopping {
		if err := j.a.write(ctx, func(_ database.Tx, run *runs.Run) error {
			stopping = run.StopIntent != ""
			return nil
		}); err != nil {
			return nil, err
		}
	}
	if stopping {
		return j.nextUndo(ctx)
	}
	state, _ := args.String("state")
	if lost := j.sorted(j.isLost); len(lost) > 0 && state != "thrown" {
		return nil, j.fail(plugin.Errorf(plugin.CodeUpstreamFailed,
			"this replay no longer reaches the %s %q; outside its steps, a durable op must not depend on the time, on chance or on changed packages", lost[0].Kind, lost[0].Name))
	}
	j.suspended = state == "parked"
	return doFinish, nil
}

// isLost reports whether this activation has not reached a step, a sleep or a wait.
func (j *journal) isLost(entry *runs.Entry) bool {
	return entry.Parent == 0 && entry.Occurrence > j.seen[runs.Place{Kind: entry.Kind, Name: entry.Name}]
}

// sorted lists the entries that are wanted, in the order of their finishing.
func (j *journal) sorted(wanted func(*runs.Entry) bool) []*runs.Entry {
	found := slices.DeleteFunc(slices.Collect(maps.Values(j.entries)), func(entry *runs.Entry) bool { return !wanted(entry) })
	slices.SortFunc(found, func(a, b *runs.Entry) int { return cmp.Or(a.FinishSeq-b.FinishSeq, a.Seq-b.Seq) })
	return found
}

func (j *journal) nextUndo(ctx context.Context) ([]byte, error) {
	if !j.unwinding.Swap(true) {
		j.toUndo = j.sorted(needsUndo)
		slices.Reverse(j.toUndo)
	}
	for ; len(j.toUndo) > 0; j.toUndo = j.toUndo[1:] {
		step, now := j.toUndo[0], j.a.engine.now()
		undo := j.entryAt(runs.Place{Kind: runs.Undo, Name: step.Name, Parent: step.Seq, Occurrence: step.Occurrence})
		switch {
		case undo.Status.Finished():
		case j.isLost(step):
			undo.Status, undo.Value = runs.Failed, stepError{Name: "Error", Message: "the replay no longer reaches its step"}.encode()
			if err := j.store(ctx, &undo, nil); err != nil {
				return nil, err
			}
		case j.wakeTime(&undo) > now || j.a.engine.draining.Load():
			j.suspended, j.wakeAt = true, max(now, j.wakeTime(&undo))
			return doFinish, nil
		default:
			return j.attempt(ctx, undo, j.policies[step.Seq], step.Value, nil)
		}
	}
	j.unwound = true
	return doFinish, nil
}

// giveUpUndo fails the undo that was running when the process ended, and reports whether there was one.
func (j *journal) giveUpUndo(tx database.Tx, reason string) (bool, error) {
	for _, a := range j.running {
		if undo := a.entry; undo.Kind == runs.Undo {
			undo.Status, undo.FinishedAt, undo.Value = runs.Failed, j.a.engine.now(), stepError{Name: "Error", Message: reason}.encode()
			return true, runs.PutEntry(tx, j.a.Run.ID, &undo)
		}
	}
	return false, nil
}

// UndoFailure begins what a run's error says of each undo that failed.
const UndoFailure = "the undo of "

func (j *journal) undoFailures() (failures []string) {
	for _, undo := range j.sorted(func(entry *runs.Entry) bool { return entry.Kind == runs.Undo && entry.Status == runs.Failed }) {
		var thrown stepError
		_ = json.Unmarshal([]byte(undo.Value), &thrown) // Without it the step is still named.
		failures = append(failures, fmt.Sprintf(UndoFailure+"%q failed: %s: %s", undo.Name, thrown.Name, thrown.Message))
	}
	return failures
}
