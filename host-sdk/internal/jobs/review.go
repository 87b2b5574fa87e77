package jobs

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"

	"github.com/tierhost/tierhost/host-sdk/internal/base/errcode"
	"github.com/tierhost/tierhost/host-sdk/internal/base/jsonobject"
	"github.com/tierhost/tierhost/host-sdk/internal/egress"
	"github.com/tierhost/tierhost/host-sdk/internal/run/history"
	"github.com/tierhost/tierhost/plugin"
	"github.com/tierhost/tierhost/records/canon"
	"github.com/tierhost/tierhost/records/database"
	"github.com/tierhost/tierhost/records/runs"
)

// mostNamed bounds the requests that a run's error names.
const mostNamed = 10

// holdForReview stops a run that has writes in review, and reports whether it has.
func (e *Engine) holdForReview(tx database.Tx, run *runs.Run) (bool, error) {
	writes, err := runs.InReview(tx, run.ID)
	if err != nil || len(writes) == 0 {
		return false, err
	}
	var reasons []string
	for _, w := range writes[:min(len(writes), mostNamed)] {
		reasons = append(reasons, history.ReviewReason(w))
	}
	if run.StopIntent == "" {
		run.Error = errcode.Encode(plugin.Errorf(plugin.CodeConflict, "%s", strings.Join(reasons, "\n")))
	} else {
		addToError(run, reasons)
	}
	if run.Status == runs.NeedsReview {
		return true, runs.Save(tx, run)
	}
	return true, e.move(tx, run, runs.NeedsReview)
}

// finish ends a run that is stopping, unless it leaves writes behind that no undo covers.
func (e *Engine) finish(tx database.Tx, run *runs.Run) error {
	left, err := runs.WithoutUndo(tx, run.ID)
	for _, w := range left {
		if w.Review = runs.NoUndo; err == nil {
			err = runs.PutWrite(tx, w)
		}
	}
	switch {
	case err != nil:
		return err
	case len(left) > 0:
		_, err = e.holdForReview(tx, run)
		return err
	}
	return e.move(tx, run, run.StopIntent)
}

// Resolve says what became of the first write that holds a run in review. response may give its answer.
func (e *Engine) Resolve(ctx context.Context, id, outcome string, response jsonobject.Object) error {
	answer, err := e.givenAnswer(outcome, response)
	if err != nil {
		return err
	}
	return e.change(ctx, id, func(tx database.Tx, run *runs.Run) error {
		writes, err := runs.InReview(tx, id)
		switch {
		case err != nil:
			return err
		case run.Status != runs.NeedsReview:
			return plugin.Errorf(plugin.CodeConflict, "run %s needs no review: it is %s", id, run.Status)
		case len(writes) == 0:
			return plugin.Errorf(plugin.CodeConflict, "run %s has no request in doubt, but is inconsistent; cancel it", id)
		case writes[0].Review == runs.NoUndo:
			return e.resolveEnding(tx, run, writes, outcome)
		}
		if err := resolveWrite(tx, writes[0], outcome, answer, !canon.IsNull(response)); err != nil {
			return err
		}
		if held, err := e.holdForReview(tx, run); held || err != nil {
			return err
		}
		if run.StopIntent == "" {
			run.Error = ""
		}
		return e.move(tx, run, runs.Queued)
	})
}

func resolveWrite(tx database.Tx, w *runs.Write, outcome, answer string, answerGiven bool) error {
	differs := w.Review == runs.Differs
	w.Review, w.Instead = "", ""
	switch {
	case outcome == runs.Applied:
		if w.Answer == "" || answerGiven {
			w.Answer = answer
		}
		if differs {
			w.Fingerprint = ""
		}
	case w.State == runs.Applied:
		// The new request takes its place, but this one has still happened.
		if err := runs.SetAsideWrite(tx, *w); err != nil {
			return err
		}
		w.Answer, w.Sends = "", 0
	}
	w.State = outcome
	return runs.PutWrite(tx, w)
}

func (e *Engine) resolveEnding(tx database.Tx, run *runs.Run, writes []*runs.Write, outcome string) error {
	for _, w := range writes {
		if w.State == runs.InDoubt {
			w.State = outcome
		}
		if err := runs.PutWrite(tx, w); err != nil {
			return err
		}
	}
	return e.move(tx, run, run.StopIntent)
}

// givenAnswer makes what a step gets for a request that a person says was applied.
func (e *Engine) givenAnswer(outcome string, response jsonobject.Object) (string, error) {
	answer := egress.Answer{Status: http.StatusOK}
	switch {
	case outcome != runs.Applied && outcome != runs.NotApplied:
		return "", plugin.Errorf(plugin.CodeBadRequest, "the outcome must be %q or %q, not %.50q", runs.Applied, runs.NotApplied, outcome)
	case canon.IsNull(response):
	case outcome == runs.NotApplied:
		return "", plugin.Errorf(plugin.CodeBadRequest, "a request that was not applied is sent again, and gets its own response; leave response out")
	default:
		var err error
		if answer, err = egress.ReadAnswer(response); err != nil {
			return "", plugin.Errorf(plugin.CodeBadRequest, "the response is refused: %v", err)
		}
	}
	text, err := json.Marshal(answer)
	if err == nil {
		text, err = canon.Normalize(e.Masks.Current().JSON(text), 1)
	}
	return string(text), err
}

func (e *Engine) announceApproval(w *runs.Write) {
	e.Log.Warn(fmt.Sprintf("%s waits for approval of %s; run `tierhost approvals answer %s approve`, or deny", w.RunID, history.NameWrite(w), w.ApprovalID))
}

// Answer decides on an approval, if it has had no other answer, and wakes its run.
func (e *Engine) Answer(ctx context.Context, id, decision string) error {
	state := map[string]string{"approve": runs.Approved, "deny": runs.Denied}[decision]
	if state == "" {
		return plugin.Errorf(plugin.CodeBadRequest, `the decision must be "approve" or "deny", not %.50q`, decision)
	}
	return e.write(ctx, func(tx database.Tx) error {
		w, err := runs.FindApproval(tx, id)
		if err != nil {
			return err
		}
		if w.Approval == runs.Pending && w.ExpiresAt <= e.now() {
			w.Approval = runs.Expired
		}
		if w.Approval != runs.Pending {
			return plugin.Errorf(plugin.CodeConflict, "the approval %s is %s already", id, w.Approval)
		}
		w.Approval = state
		run, err := runs.Get(tx, w.RunID)
		if err == nil {
			err = runs.PutWrite(tx, w)
		}
		switch {
		case err != nil:
			return err
		case run.Status == runs.Waiting:
			return e.move(tx, run, runs.Queued)
		}
		run.Nudged = true
		return runs.Save(tx, run)
	})
}
