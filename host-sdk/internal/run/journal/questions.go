package journal

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/tierhost/tierhost/host-sdk/internal/app"
	"github.com/tierhost/tierhost/host-sdk/internal/base/errcode"
	"github.com/tierhost/tierhost/host-sdk/internal/base/jsonobject"
	"github.com/tierhost/tierhost/plugin"
	"github.com/tierhost/tierhost/records/database"
	"github.com/tierhost/tierhost/records/runs"
)

// ask puts a question to a person, and waits for the answer. The start of the question names its entry.
func (j *Journal) ask(ctx context.Context, args jsonobject.Object) ([]byte, error) {
	text, textErr := args.String("name")
	if textErr != nil || strings.TrimSpace(text) == "" {
		textErr = errcode.BadRequest("a question must be a text, not %.50s", args.Value("name"))
	}
	options, optionsErr := args.Options("options", "schema", "timeout")
	timeout, timeoutErr := readDuration(options, "timeout")
	schema := options.Value("schema")
	if len(text)+len(schema) > j.MaxQuestionBytes {
		return nil, plugin.Errorf(plugin.CodePayloadTooLarge,
			"the question and its schema are over limits.question_bytes (%d); shorten them, or raise the limit", j.MaxQuestionBytes)
	}
	_, schemaErr := app.SchemaOption("schema", schema)
	if err := cmp.Or(textErr, optionsErr, timeoutErr, schemaErr); err != nil {
		return nil, err
	}
	name := fmt.Sprintf("%.100s", strings.ReplaceAll(text, "\x00", " "))
	return j.await(ctx, runs.Ask, name, timeout, args, func(tx database.Tx, entry *runs.Entry) error {
		question, err := runs.QuestionAt(tx, j.Run.ID, entry.Seq)
		switch {
		case err != nil:
			return err
		case question == nil:
			question = &runs.Question{
				ID: runs.NewQuestionID(), RunID: j.Run.ID, Step: entry.Seq, Text: string(args.Value("name")), Schema: string(schema),
				ExpiresAt: entry.WakeAt, State: runs.Pending,
			}
			tx.OnCommit(func() { j.OnQuestion(question) })
		case question.State == runs.Answered:
			entry.Status, entry.Value = runs.Completed, question.Answer
			return nil
		case deadlineOf(entry) > j.now():
			return nil
		}
		if deadlineOf(entry) <= j.now() {
			question.State = runs.Expired
		}
		return runs.PutQuestion(tx, question)
	})
}
