package client

import (
	"context"
	"net/http"

	"github.com/tierhost/tierhost/host-sdk/api"
)

// Health returns nil if the host is running.
func (c *Client) Health(ctx context.Context) error {
	return c.send(ctx, http.MethodGet, "/api/health", nil)
}

// Ready returns nil if the app can take calls, and otherwise the reason.
func (c *Client) Ready(ctx context.Context) error {
	return c.send(ctx, http.MethodGet, "/api/ready", nil)
}

// Index lists the paths that the host's admin API has.
func (c *Client) Index(ctx context.Context) (api.Index, error) { return get[api.Index](ctx, c, "/api") }

// Metrics returns the host's metrics in Prometheus's text format.
func (c *Client) Metrics(ctx context.Context) ([]byte, error) { return c.download(ctx, "/metrics") }

// App describes the app that the host is serving.
func (c *Client) App(ctx context.Context) (api.App, error) { return get[api.App](ctx, c, "/api/app") }

// Tiers describes the tiers that are installed or needed.
func (c *Client) Tiers(ctx context.Context) (api.TierList, error) {
	return get[api.TierList](ctx, c, "/api/tiers")
}

// ReloadTiers starts a new generation of each tier in use. It returns once each one serves or has an error.
func (c *Client) ReloadTiers(ctx context.Context) (api.TierList, error) {
	return do[api.TierList](ctx, c, http.MethodPost, "/api/tiers/reload", nil)
}

// Releases returns the latest releases, newest first.
func (c *Client) Releases(ctx context.Context) (api.ReleaseList, error) {
	return get[api.ReleaseList](ctx, c, "/api/releases")
}

// Rollback makes another release active, and returns it.
func (c *Client) Rollback(ctx context.Context, request api.RollbackRequest) (api.Release, error) {
	return do[api.Release](ctx, c, http.MethodPost, "/api/releases/rollback", request)
}
