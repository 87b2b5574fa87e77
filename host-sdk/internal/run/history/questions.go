package history

import (
	"regexp"
	"time"

	"github.com/tierhost/tierhost/host-sdk/api"
	"github.com/tierhost/tierhost/host-sdk/internal/base/errcode"
	"github.com/tierhost/tierhost/host-sdk/internal/secret"
	"github.com/tierhost/tierhost/records/canon"
	"github.com/tierhost/tierhost/records/database"
	"github.com/tierhost/tierhost/records/runs"
)

const questionsPage = 100

var questionCursor = regexp.MustCompile(`^(qst_\w{32})?$`)

// Questions returns a page of the questions that can still be answered.
func (r *Recorder) Questions(now time.Time, after api.Cursor) (list api.QuestionList, err error) {
	if !questionCursor.MatchString(string(after)) {
		return list, errcode.ErrBadCursor
	}
	list.Questions = []api.Question{}
	masker := r.secrets.Masker()
	err = r.db.Read(func(tx database.Tx) error {
		open, err := runs.OpenQuestions(tx, now.UnixMilli(), string(after), questionsPage+1)
		if len(open) > questionsPage {
			open, list.NextCursor = open[:questionsPage], api.Cursor(open[questionsPage-1].ID)
		}
		for _, question := range open {
			run, err := runs.Get(tx, question.RunID)
			if err != nil {
				return err
			}
			list.Questions = append(list.Questions, questionOf(question, run.Op, run.Member, masker))
		}
		return err
	})
	return list, err
}

// QuestionIDs returns the ids on the first page of [Recorder.Questions].
func (r *Recorder) QuestionIDs(now time.Time) ([]string, error) {
	return runs.OpenQuestionIDs(r.db.Direct(), now.UnixMilli(), questionsPage)
}

func (v *view) readQuestions(tx database.Tx) error {
	pending, err := runs.PendingQuestionsOf(tx, v.ID, questionsPage)
	for _, question := range pending {
		v.Questions = append(v.Questions, questionOf(question, v.Op, v.Member, v.masker))
	}
	return err
}

func questionOf(q *runs.Question, op, member string, masker secret.Masker) api.Question {
	text, _ := canon.String([]byte(q.Text))
	return api.Question{
		ID: q.ID, Run: q.RunID, Op: op, Member: member, Question: masker.Text(text),
		Schema: validJSON(string(masker.JSON([]byte(q.Schema)))), ExpiresAt: timeOf(q.ExpiresAt),
	}
}
