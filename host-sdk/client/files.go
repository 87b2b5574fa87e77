package client

import (
	"context"

	"github.com/tierhost/tierhost/host-sdk/api"
)

// Files returns a page of all members' capsule files, in order of member and path.
func (c *Client) Files(ctx context.Context, after api.Cursor) (api.FilePage, error) {
	return c.FindFiles(ctx, api.FileQuery{After: after})
}

// FindFiles is [Client.Files] with a filter.
func (c *Client) FindFiles(ctx context.Context, query api.FileQuery) (api.FilePage, error) {
	return get[api.FilePage](ctx, c, fileParams(query).addTo("/api/files"))
}

func fileParams(query api.FileQuery) params {
	return params{"member": query.Member, "prefix": query.Prefix, "after": string(query.After)}
}

// File returns the content of a file in a member's capsule.
func (c *Client) File(ctx context.Context, member, path string) ([]byte, error) {
	return c.download(ctx, params{"member": member, "path": path}.addTo("/api/file"))
}

// Submissions returns a page of a collect channel's submissions, newest first.
func (c *Client) Submissions(ctx context.Context, channel string, after api.Cursor) (api.SubmissionPage, error) {
	return get[api.SubmissionPage](ctx, c, params{"channel": channel, "after": string(after)}.addTo("/api/submissions"))
}
