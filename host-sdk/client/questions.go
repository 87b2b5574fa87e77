package client

import (
	"context"
	"net/http"

	"github.com/tierhost/tierhost/host-sdk/api"
)

// Questions returns a page of the questions that can still be answered. after is empty for the first.
func (c *Client) Questions(ctx context.Context, after api.Cursor) (api.QuestionList, error) {
	return get[api.QuestionList](ctx, c, params{"after": string(after)}.addTo("/api/questions"))
}

// AnswerQuestion gives a run the answer that it waits for.
func (c *Client) AnswerQuestion(ctx context.Context, id string, answer api.QuestionAnswer) error {
	return c.send(ctx, http.MethodPost, pathOf("/api/questions/%s", id), answer)
}
