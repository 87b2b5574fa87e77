package jobs

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/tierhost/tierhost/host-sdk/internal/base/errcode"
	"github.com/tierhost/tierhost/host-sdk/internal/runner"
	"github.com/tierhost/tierhost/plugin"
	"github.com/tierhost/tierhost/records/database"
	"github.com/tierhost/tierhost/records/runs"
)

const (
	// maxStalls is how many activations in a row may crash without finishing a step.
	maxStalls  = 6
	stallDelay = 100 * time.Millisecond
	// unavailableDelay spaces the attempts of a durable run whose tier does not serve.
	unavailableDelay = time.Second
)

var errInterrupted = plugin.Errorf(plugin.CodeUnavailable, `the host stopped while the op ran, and it is not run again; to resume after that, declare it "durable"`)

// conclude decides what becomes of a run once its process is gone.
func (a *activation) conclude(tx database.Tx, run *runs.Run, result []byte, failure *plugin.Error) error {
	e := a.engine
	switch hostStopped := failure != nil && failure.Code == plugin.CodeUnavailable && e.aborted.Err() != nil; {
	case hostStopped:
		return e.recover(tx, run)
	case a.journal != nil:
		return a.concludeDurable(tx, run, result, failure)
	}
	return a.end(tx, run, result, failure)
}

// end completes a run, or begins to stop it.
func (a *activation) end(tx database.Tx, run *runs.Run, result []byte, failure *plugin.Error) error {
	if failure != nil || run.StopIntent != "" {
		return a.engine.stop(tx, run, runner.StatusOf(failure), failure)
	}
	if err := runs.PutDetail(tx, run.ID, runs.Result, runs.Detail{Data: result}); err != nil {
		return err
	}
	run.Error = ""
	return a.engine.move(tx, run, runs.Completed)
}

// recover deals with a run that was running when its host stopped.
func (e *Engine) recover(tx database.Tx, run *runs.Run) error {
	switch {
	case run.StopIntent != "":
		return e.stop(tx, run, run.StopIntent, nil)
	case run.Durable:
		return e.move(tx, run, runs.Queued)
	}
	run.Error = errcode.Encode(errInterrupted)
	return e.move(tx, run, runs.Interrupted)
}

func (a *activation) concludeDurable(tx database.Tx, run *runs.Run, result []byte, failure *plugin.Error) error {
	e, j := a.engine, a.journal
	if j.progressed {
		run.Stalls = 0
	}
	if run.StopIntent == "" {
		run.Error = "" // It was of an activation that is now past.
	}
	wasStopping := a.Run.StopIntent != "" || j.unwinding.Load()
	if cutOutsideSteps := failure != nil && len(j.running) == 0 && (failure.Code == plugin.CodeDeadlineExceeded || failure.Code == errCancelled.Code); cutOutsideSteps && !wasStopping {
		run.StopEarly = true // The replay for its undos would hang at the same place.
	}
	// A run that has just been told to stop has its writes reviewed after its undos.
	if j.writes > 0 && run.StopIntent == a.Run.StopIntent || j.unwinding.Load() {
		if held, err := e.holdForReview(tx, run); held || err != nil {
			return err
		}
	}
	switch {
	case j.unwound:
		return e.finishStopping(tx, run, j.undoFailures())
	case run.StopIntent != "" && !wasStopping:
		return e.stop(tx, run, run.StopIntent, nil)
	case j.verdict != nil && !wasStopping:
		return e.stop(tx, run, runs.Failed, j.verdict)
	case j.suspended:
		return e.pause(tx, run, j.wakeAt)
	case failure != nil && failure.Code == plugin.CodeUnavailable:
		// The tier or the host is at fault, so this does not count against the run.
		return e.retry(tx, run, failure, unavailableDelay)
	}

	// A program that ran before and now does not load has likely lost its packages for a moment.
	couldNotLoad := a.Run.TierGeneration == 0 && len(j.entries) > 0
	stalled := failure != nil && (failure.Crashed || couldNotLoad)
	if !stalled && !wasStopping {
		return a.end(tx, run, result, failure)
	}
	failure = cmp.Or(failure, plugin.Errorf(plugin.CodeUpstreamFailed, "the tier does not run undos"))
	switch run.Stalls++; {
	case run.Stalls < maxStalls:
		return e.retry(tx, run, failure, stallDelay<<run.Stalls)
	case wasStopping:
		if gaveUp, err := j.giveUpUndo(tx, failure.Message); gaveUp || err != nil {
			run.Stalls, run.StopEarly = 1, true
			return cmp.Or(err, e.move(tx, run, runs.Queued))
		}
		return e.finishStopping(tx, run, append(j.undoFailures(), "the remaining undos could not run: "+failure.Message))
	}
	if run.Stalls = 0; len(j.running) == 0 {
		run.StopEarly = true // The replay for its undos would crash at the same place.
	}
	return e.stop(tx, run, runs.Failed, plugin.Errorf(failure.Code, "%d activations in a row got no further; the last: %s", maxStalls, failure.Message))
}

// retry shows why a run that is not stopping has to wait.
func (e *Engine) retry(tx database.Tx, run *runs.Run, failure *plugin.Error, delay time.Duration) error {
	if run.StopIntent == "" {
		run.Error = errcode.Encode(failure)
	}
	return e.waitUntil(tx, run, e.Now().Add(delay).UnixMilli())
}

func (e *Engine) finishStopping(tx database.Tx, run *runs.Run, undoFailures []string) error {
	masker := e.Masks.Last()
	for i, failure := range undoFailures {
		undoFailures[i] = masker.Text(failure)
	}
	addToError(run, undoFailures)
	return e.finish(tx, run)
}

// addToError puts lines after the reason for which a run stops.
func addToError(run *runs.Run, lines []string) {
	reason := cmp.Or(errcode.Decode(run.Error), plugin.Errorf(plugin.CodeUpstreamFailed, "the run was cancelled"))
	if lines = slices.DeleteFunc(lines, func(line string) bool { return strings.Contains(reason.Message, line) }); len(lines) > 0 {
		run.Error = errcode.Encode(plugin.Errorf(reason.Code, "%s\n%.8000s", reason.Message, strings.Join(lines, "\n")))
	}
}
