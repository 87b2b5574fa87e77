package client

import (
	"context"
	"io"
	"net/http"
	"slices"
	"time"

	"github.com/tierhost/tierhost/host-sdk/api"
)

// hostsInterval is how often AwaitRelease asks.
const hostsInterval = 50 * time.Millisecond

// Releases returns the latest releases, newest first.
func (c *Client) Releases(ctx context.Context) (api.ReleaseList, error) {
	return get[api.ReleaseList](ctx, c, "/api/releases")
}

// Rollback makes another release active, and returns it.
func (c *Client) Rollback(ctx context.Context, request api.RollbackRequest) (api.Release, error) {
	return do[api.Release](ctx, c, http.MethodPost, "/api/releases/rollback", request)
}

// Hosts says which release each running host serves.
func (c *Client) Hosts(ctx context.Context) (api.HostList, error) {
	return get[api.HostList](ctx, c, "/api/hosts")
}

// AwaitRelease waits until each running host serves a release or has found that it cannot, or until another release is
// active. It returns the last answer, and also does when ctx ends after it has had one.
func (c *Client) AwaitRelease(ctx context.Context, number int) (last api.HostList, err error) {
	isMoving := func(h api.Host) bool { return h.Release != number && h.Problem == "" && !h.IsDeferred }
	for wait := hostsInterval; ; wait = min(wait+wait/4, time.Second) {
		hosts, err := c.Hosts(ctx)
		if err != nil && (ctx.Err() == nil || last.Hosts == nil) {
			return last, err
		}
		if err == nil {
			last = hosts
		}
		if ctx.Err() != nil || last.Active != number || !slices.ContainsFunc(last.Hosts, isMoving) {
			return last, nil
		}
		select {
		case <-time.After(wait):
		case <-ctx.Done():
		}
	}
}

// MissingPackages says which parts of a release's packages an upload must include.
func (c *Client) MissingPackages(ctx context.Context, query api.PackageQuery) (api.MissingPackages, error) {
	return do[api.MissingPackages](ctx, c, http.MethodPost, "/api/releases/missing", query)
}

// UploadRelease sends a release, as hostsdk.DeployTo makes it. Only ctx limits the time.
func (c *Client) UploadRelease(ctx context.Context, archive io.Reader) (api.Deployment, error) {
	return upload[api.Deployment](ctx, c, "/api/releases", archive)
}

// BuildRelease has the host make a release from the linked repository. Only ctx limits the time.
func (c *Client) BuildRelease(ctx context.Context, request api.BuildRequest) (api.Deployment, error) {
	return exchange[api.Deployment](ctx, c, http.MethodPost, "/api/releases/build", request)
}

// PruneReleases removes old releases, except those that a host serves or a run needs. Only ctx limits the time.
func (c *Client) PruneReleases(ctx context.Context, request api.PruneRequest) (api.Pruned, error) {
	return exchange[api.Pruned](ctx, c, http.MethodPost, "/api/releases/prune", request)
}

// GitLink describes the branch that the app follows.
func (c *Client) GitLink(ctx context.Context) (api.Link, error) {
	return get[api.Link](ctx, c, "/api/link")
}

// SetGitLink has the app's hosts follow a branch.
func (c *Client) SetGitLink(ctx context.Context, request api.LinkRequest) (api.Link, error) {
	return do[api.Link](ctx, c, http.MethodPut, "/api/link", request)
}

// RemoveGitLink stops following the branch.
func (c *Client) RemoveGitLink(ctx context.Context) error {
	return c.send(ctx, http.MethodDelete, "/api/link", nil)
}
