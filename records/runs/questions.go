package runs

import (
	"strings"

	"github.com/tierhost/tierhost/records"
	"github.com/tierhost/tierhost/records/database"
)

// A Question is one that a run has put to a person. The migration that creates its table explains each field.
type Question struct {
	ID, RunID     string
	Step          int
	Text, Schema  string
	ExpiresAt     int64
	State, Answer string
}

const questionColumns = "id, run_id, step, question, answer_schema, expires_at, state, answer"

func (q *Question) fields() []any {
	return []any{&q.ID, &q.RunID, &q.Step, &q.Text, &q.Schema, &q.ExpiresAt, &q.State, &q.Answer}
}

// NewQuestionID returns a new id. Ids sort by the time of their creation.
func NewQuestionID() string { return strings.Replace(NewID(), "run_", "qst_", 1) }

// PutQuestion adds a question, or changes its state and its answer.
func PutQuestion(tx database.Tx, q *Question) error {
	tx.Announce(Topic)
	return tx.Exec("INSERT INTO questions (app, "+questionColumns+") VALUES ("+placeholders(1, 1+len(q.fields()))+") "+
		"ON CONFLICT (app, run_id, step) DO UPDATE SET state = excluded.state, answer = excluded.answer", q.fields()...)
}

func questionsWhere(tx database.Tx, clause string, args ...any) (found []*Question, err error) {
	var row Question
	err = tx.Each("SELECT "+questionColumns+" FROM questions WHERE app = $1 AND "+clause, args, row.fields(), func() error {
		found = append(found, new(row))
		return nil
	})
	return found, err
}

// QuestionAt returns the question of an entry in a run's journal, or nil.
func QuestionAt(tx database.Tx, runID string, step int) (*Question, error) {
	found, err := questionsWhere(tx, "run_id = $2 AND step = $3", runID, step)
	if len(found) == 0 {
		return nil, err
	}
	return found[0], err
}

// FindQuestion returns a question by its id.
func FindQuestion(tx database.Tx, id string) (*Question, error) {
	found, err := questionsWhere(tx, "id = $2", id)
	if err == nil && len(found) == 0 {
		err = records.Refuse(records.NotFound, "there is no question %.70q; see `tierhost questions list`", id)
	}
	if err != nil {
		return nil, err
	}
	return found[0], nil
}

const isOpen = "state = 'pending' AND (expires_at = 0 OR expires_at > $2)"

// OpenQuestions returns up to limit questions that can still be answered, oldest first, after an id.
func OpenQuestions(tx database.Tx, now int64, after string, limit int) ([]*Question, error) {
	return questionsWhere(tx, isOpen+" AND id > $3 ORDER BY id LIMIT $4", now, after, limit)
}

// OpenQuestionIDs returns only the ids of the first of [OpenQuestions], because questions may be large.
func OpenQuestionIDs(tx database.Tx, now int64, limit int) ([]string, error) {
	return selectIDs(tx, "SELECT id FROM questions WHERE app = $1 AND "+isOpen+" ORDER BY id LIMIT $3", now, limit)
}

// PendingQuestionsOf returns up to limit questions that a run is waiting for.
func PendingQuestionsOf(tx database.Tx, runID string, limit int) ([]*Question, error) {
	return questionsWhere(tx, "run_id = $2 AND state = $3 ORDER BY step LIMIT $4", runID, Pending, limit)
}

// CountOpenQuestions counts the questions that can still be answered.
func CountOpenQuestions(tx database.Tx, now int64) (count int, err error) {
	_, err = tx.Get("SELECT count(*) FROM questions WHERE app = $1 AND "+isOpen, []any{now}, &count)
	return count, err
}
