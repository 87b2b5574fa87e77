package service

import (
	"fmt"
	"math"
	"time"

	"github.com/tierhost/tierhost/host-sdk/api"
	"github.com/tierhost/tierhost/host-sdk/internal/base/errcode"
	"github.com/tierhost/tierhost/records/collect"
)

const submissionsPage = 100

// Submissions returns a page of a collect channel's submissions, newest first.
func (s *Service) Submissions(channel string, after api.Cursor) (api.SubmissionPage, error) {
	before := collect.Submission{CreatedAt: math.MaxInt64}
	if after != "" {
		if _, err := fmt.Sscanf(string(after), "%d/%s", &before.CreatedAt, &before.ID); err != nil {
			return api.SubmissionPage{}, errcode.ErrBadCursor
		}
	}
	submissions, err := collect.List(s.config.DB.Direct(), channel, before, submissionsPage)
	if err != nil {
		return api.SubmissionPage{}, errcode.Add(err)
	}
	page := api.SubmissionPage{Submissions: []api.Submission{}}
	for _, submission := range submissions {
		page.Submissions = append(page.Submissions, api.Submission{
			ID:        submission.ID,
			Member:    submission.Member,
			CreatedAt: time.UnixMilli(submission.CreatedAt).UTC(),
			Payload:   storedValue([]byte(submission.Payload)),
		})
	}
	if len(submissions) == submissionsPage {
		last := submissions[submissionsPage-1]
		page.NextCursor = api.Cursor(fmt.Sprintf("%d/%s", last.CreatedAt, last.ID))
	}
	return page, nil
}
