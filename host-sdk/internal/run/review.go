package run

import (
	"context"

	"github.com/tierhost/tierhost/host-sdk/internal/effect"
	"github.com/tierhost/tierhost/host-sdk/internal/run/lifecycle"
	"github.com/tierhost/tierhost/plugin"
	"github.com/tierhost/tierhost/records/database"
	"github.com/tierhost/tierhost/records/runs"
)

// Resolve settles the first write that holds a run in review.
// The writes that a stopping run leaves without an undo are settled all at once.
func (e *Engine) Resolve(ctx context.Context, id string, resolution effect.Resolution) error {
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
			if err := effect.Acknowledge(tx, writes, resolution); err != nil {
				return err
			}
			return e.apply(tx, run, lifecycle.Acknowledged)
		}
		if err := effect.Resolve(tx, writes[0], resolution); err != nil {
			return err
		}
		return e.apply(tx, run, lifecycle.Resolved)
	})
}

// AnswerApproval records a decision, "approve" or "deny", and wakes the run. Only the first answer counts.
func (e *Engine) AnswerApproval(ctx context.Context, id, decision string) error {
	answer := map[string]string{"approve": runs.Approved, "deny": runs.Denied}[decision]
	if answer == "" {
		return plugin.Errorf(plugin.CodeBadRequest, `the decision must be "approve" or "deny", not %.50q`, decision)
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
		if err := runs.PutWrite(tx, write); err != nil {
			return err
		}
		return e.apply(tx, run, lifecycle.ApprovalAnswered)
	})
}
