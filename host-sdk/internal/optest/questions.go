package optest

import (
	"context"
	"fmt"
	"slices"

	"github.com/tierhost/tierhost/host-sdk/api"
	"github.com/tierhost/tierhost/records/runs"
)

// answer gives the next of a call's answers to the next question of any run.
func (s *session) answer(ctx context.Context, _ string, _ []*runs.Run) (bool, error) {
	open, err := runs.OpenQuestions(s.db.Direct(), s.now().UnixMilli(), s.lastQuestion, 1)
	if err != nil || len(open) == 0 || len(s.answers) == 0 && !s.isSmoke {
		return false, err
	}
	s.lastQuestion = open[0].ID
	var answer []byte
	if s.isSmoke {
		answer = madeUpAnswer(open[0])
	} else if answer, err = s.names.fillIn(s.answers[0]); err == nil {
		s.answers = s.answers[1:]
	}
	if err != nil || string(answer) == "null" {
		return true, err
	}
	return true, s.Service.AnswerQuestion(ctx, open[0].ID, api.QuestionAnswer{Answer: answer})
}

// answerAsRecorded gives a replay's next answer, once the run has asked that question.
func (s *session) answerAsRecorded(ctx context.Context, id string, _ []*runs.Run) (bool, error) {
	if len(s.questions) == 0 {
		return false, nil
	}
	next := s.questions[0]
	journal, err := runs.Journal(s.db.Direct(), id)
	at := slices.IndexFunc(journal, func(entry *runs.Entry) bool {
		return entry.Place == runs.Place{Kind: runs.Ask, Name: next.Name, Occurrence: next.Wait}
	})
	if err != nil || at < 0 {
		return false, err
	}
	question, err := runs.QuestionAt(s.db.Direct(), id, journal[at].Seq)
	if err != nil {
		return false, err
	}
	s.questions = s.questions[1:]
	return true, s.Service.AnswerQuestion(ctx, question.ID, api.QuestionAnswer{Answer: next.Payload})
}

// unansweredHint names the question that a run is left waiting for, if there is one.
func (s *session) unansweredHint(id string) string {
	if pending, _ := runs.PendingQuestionsOf(s.db.Direct(), id, 1); len(pending) > 0 {
		return fmt.Sprintf("\nIt has asked %.200s, with no timeout; give the call \"answers\"", pending[0].Text)
	}
	return ""
}
