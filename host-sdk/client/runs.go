package client

import (
	"cmp"
	"context"
	"net/http"

	"github.com/tierhost/tierhost/host-sdk/api"
)

// Call makes a synchronous call. An op that fails is not an error: its failure and its logs are in the result.
func (c *Client) Call(ctx context.Context, request api.CallRequest) (api.CallResult, error) {
	query := params{}
	if request.Cancellable {
		query["cancellable"] = "true"
	}
	return exchange[api.CallResult](ctx, c, http.MethodPost, query.addTo("/api/calls"), request)
}

// StartRun stores a background run for a host to execute.
func (c *Client) StartRun(ctx context.Context, request api.StartRequest) (api.Started, error) {
	return do[api.Started](ctx, c, http.MethodPost, "/api/runs", request)
}

// runPath replaces an empty id with a space, so that the request reaches its route and finds no such run.
func runPath(id string) string { return pathOf("/api/runs/%s", cmp.Or(id, " ")) }

// Run returns the full record of a run.
func (c *Client) Run(ctx context.Context, id string) (api.Run, error) {
	return get[api.Run](ctx, c, runPath(id))
}

// CancelRun tells a background run to stop and run its undos.
func (c *Client) CancelRun(ctx context.Context, id string) error {
	return c.send(ctx, http.MethodPost, runPath(id)+"/cancel", nil)
}

// CancelRunWithoutUndos ends a held run whose undos cannot begin. For a run that is not held it is a conflict.
func (c *Client) CancelRunWithoutUndos(ctx context.Context, id string) error {
	return c.send(ctx, http.MethodPost, runPath(id)+"/cancel?skip_undos=true", nil)
}

// SignalRun sends a signal to a durable run.
func (c *Client) SignalRun(ctx context.Context, id, name string, request api.SignalRequest) error {
	return c.send(ctx, http.MethodPost, runPath(id)+pathOf("/signals/%s", name), request)
}

// ResolveRun records what happened to a write that holds a run in review.
func (c *Client) ResolveRun(ctx context.Context, id string, request api.ResolveRequest) error {
	return c.send(ctx, http.MethodPost, runPath(id)+"/resolve", request)
}

// TestCase returns the text of a test case that expects a run's host calls and outcome.
func (c *Client) TestCase(ctx context.Context, id string) ([]byte, error) {
	return c.download(ctx, runPath(id)+"/test")
}

// SaveTest has the host write a run's [Client.TestCase] into the app's tests folder.
func (c *Client) SaveTest(ctx context.Context, id string, request api.SaveTestRequest) (api.SavedTest, error) {
	return do[api.SavedTest](ctx, c, http.MethodPost, runPath(id)+"/test", request)
}

// Approvals returns the first page of the approvals that can still be answered.
func (c *Client) Approvals(ctx context.Context) (api.ApprovalList, error) {
	return c.ApprovalsAfter(ctx, "")
}

// ApprovalsAfter returns a later page of [Client.Approvals].
func (c *Client) ApprovalsAfter(ctx context.Context, after api.Cursor) (api.ApprovalList, error) {
	return get[api.ApprovalList](ctx, c, params{"after": string(after)}.addTo("/api/approvals"))
}

// AnswerApproval approves or denies a request.
func (c *Client) AnswerApproval(ctx context.Context, id string, request api.AnswerRequest) error {
	return c.send(ctx, http.MethodPost, pathOf("/api/approvals/%s", id), request)
}
