package service

import (
	"context"

	"github.com/tierhost/tierhost/host-sdk/api"
	"github.com/tierhost/tierhost/host-sdk/internal/base/errcode"
)

// Approvals returns a page of the approvals that can still be answered.
func (s *Service) Approvals(after api.Cursor) (api.ApprovalList, error) {
	list, err := s.config.History.Approvals(s.config.Now(), after)
	return list, errcode.Add(err)
}

// AnswerApproval approves or denies a request.
func (s *Service) AnswerApproval(ctx context.Context, id string, request api.AnswerRequest) error {
	return errcode.Add(s.config.Engine.AnswerApproval(ctx, id, request.Decision))
}

// Questions returns a page of the questions that can still be answered.
func (s *Service) Questions(after api.Cursor) (api.QuestionList, error) {
	list, err := s.config.History.Questions(s.config.Now(), after)
	return list, errcode.Add(err)
}

// AnswerQuestion gives a run the answer that it waits for.
func (s *Service) AnswerQuestion(ctx context.Context, id string, request api.QuestionAnswer) error {
	answer, err := s.canonical("answer", request.Answer)
	if err != nil {
		return err
	}
	return errcode.Add(s.config.Engine.AnswerQuestion(ctx, id, answer))
}

func (s *Service) questionIDs() (any, error) { return s.config.History.QuestionIDs(s.config.Now()) }
