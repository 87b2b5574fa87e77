package run

import (
	"context"
	"fmt"

	"github.com/tierhost/tierhost/host-sdk/internal/app"
	"github.com/tierhost/tierhost/host-sdk/internal/base/errcode"
	"github.com/tierhost/tierhost/host-sdk/internal/run/executor"
	"github.com/tierhost/tierhost/host-sdk/internal/run/lifecycle"
	"github.com/tierhost/tierhost/plugin"
	"github.com/tierhost/tierhost/records/canon"
	"github.com/tierhost/tierhost/records/database"
	"github.com/tierhost/tierhost/records/runs"
)

// AnswerQuestion stores a person's answer, and wakes the run. Only the first answer counts.
func (e *Engine) AnswerQuestion(ctx context.Context, id string, answer []byte) error {
	return e.write(ctx, func(tx database.Tx) error {
		question, err := runs.FindQuestion(tx, id)
		if err != nil {
			return err
		}
		run, err := runs.Lock(tx, question.RunID)
		if err != nil {
			return err
		}
		// Read it again: another answer may have come before the run's lock was taken.
		if question, err = runs.FindQuestion(tx, id); err != nil {
			return err
		}
		if err := e.accept(question, answer); err != nil {
			return err
		}
		if err := runs.PutQuestion(tx, question); err != nil {
			return err
		}
		return e.apply(tx, run, lifecycle.ApprovalAnswered)
	})
}

// accept gives a question an answer that fits it, if it is still open.
func (e *Engine) accept(question *runs.Question, answer []byte) error {
	if question.State == runs.Pending && question.ExpiresAt > 0 && question.ExpiresAt <= e.now() {
		question.State = runs.Expired
	}
	if question.State != runs.Pending {
		return plugin.Errorf(plugin.CodeConflict, "the question %s is %s already", question.ID, question.State)
	}
	if canon.IsNull(answer) {
		return errcode.BadRequest("the answer is missing or null, which the op would take for a timeout; give another value")
	}
	schema, err := app.SchemaOption("schema", []byte(question.Schema))
	if err != nil {
		return err
	}
	answer, err = executor.CheckValue("answer", answer, schema, &e.Workspace.Last().Settings.Limits, plugin.CodeBadRequest)
	question.State, question.Answer = runs.Answered, string(answer)
	return err
}

// logQuestion leaves out the text, which only the run's record masks.
func (e *Engine) logQuestion(question *runs.Question) {
	if question.State == runs.Pending {
		e.Log.Warn(fmt.Sprintf("%s has a question; see `tierhost questions list`, and run `tierhost questions answer %s ANSWER`",
			question.RunID, question.ID))
	}
}
