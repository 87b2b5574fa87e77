package run

import (
	"context"

	"github.com/tierhost/tierhost/host-sdk/internal/effect"
	"github.com/tierhost/tierhost/host-sdk/internal/run/lifecycle"
	"github.com/tierhost/tierhost/plugin"
	"github.com/tierhost/tierhost/records/database"
	"github.com/tierhost/tierhost/records/runs"
)

// Resolve settles a write that holds a run in review, by its position among the run's writes. With no position it
// settles the first, or all of those that a stopping run leaves without an undo.
func (e *Engine) Resolve(ctx context.Context, id string, position *int64, resolution effect.Resolution) error {
	return e.change(ctx, id, func(tx database.Tx, run *runs.Run) error {
		inReview, err := runs.InReview(tx, id)
		switch {
		case err != nil:
			return err
		case run.Status != runs.NeedsReview:
			return plugin.Errorf(plugin.CodeConflict, "run %s needs no review: it is %s", id, run.Status)
		case len(inReview) == 0:
			return plugin.Errorf(plugin.CodeConflict, "run %s has no request in doubt, but is inconsistent; cancel it", id)
		}
		chosen := inReview
		if position != nil {
			if chosen, err = writeInReview(tx, id, *position); err != nil {
				return err
			}
		}
		if chosen[0].Review != runs.NoUndo {
			if err := effect.Resolve(tx, chosen[0], resolution); err != nil {
				return err
			}
			err = e.apply(tx, run, lifecycle.Resolved)
		} else if err = effect.Acknowledge(tx, chosen, resolution); err == nil && len(chosen) == len(inReview) {
			err = e.apply(tx, run, lifecycle.Acknowledged)
		}
		if err != nil {
			return err
		}
		return runs.Touch(tx, id) // The run itself is unchanged if another write still holds it.
	})
}

// writeInReview returns the one write at a position.
func writeInReview(tx database.Tx, id string, position int64) ([]*runs.Write, error) {
	found, err := runs.Writes(tx, id, int(max(position, 0)), 1)
	switch {
	case err != nil:
		return nil, err
	case position < 0 || len(found) == 0:
		return nil, plugin.Errorf(plugin.CodeBadRequest, "run %s has no write %d; give its position in the run's writes, from 0", id, position)
	case found[0].Review == "":
		return nil, plugin.Errorf(plugin.CodeConflict, "write %d of run %s is settled already, as %s", position, id, found[0].State)
	}
	return found, nil
}

var decisions = map[string]string{"approve": runs.Approved, "approve_for_run": runs.ApprovedForRun, "deny": runs.Denied}

// AnswerApproval records one of the decisions, and wakes the run. Only the first answer counts.
func (e *Engine) AnswerApproval(ctx context.Context, id, decision string) error {
	answer := decisions[decision]
	if answer == "" {
		return plugin.Errorf(plugin.CodeBadRequest, `the decision must be "approve", "approve_for_run" or "deny", not %.50q`, decision)
	}
	return e.write(ctx, func(tx database.Tx) error {
		write, err := runs.FindApproval(tx, id)
		if err != nil {
			return err
		}
		run, err := runs.Lock(tx, write.RunID)
		if err != nil {
			return err
		}
		// Read it again: the run's lock covers its writes, and another answer may have come before it was taken.
		if write, err = runs.FindApproval(tx, id); err != nil {
			return err
		}
		if err := effect.AnswerApproval(write, answer, e.Now()); err != nil {
			return err
		}
		if err := e.storeDecision(tx, write); err != nil {
			return err
		}
		return e.apply(tx, run, lifecycle.ApprovalAnswered)
	})
}

// storeDecision also applies an approval for the whole run to those like it that are pending.
func (e *Engine) storeDecision(tx database.Tx, decided *runs.Write) error {
	if err := runs.PutWrite(tx, decided); err != nil || decided.Approval != runs.ApprovedForRun {
		return err
	}
	pending, err := runs.AwaitingApproval(tx, decided.RunID)
	for _, w := range pending {
		if err == nil && w.Template == decided.Template && effect.AnswerApproval(w, runs.ApprovedForRun, e.Now()) == nil {
			err = runs.PutWrite(tx, w)
		}
	}
	return err
}
