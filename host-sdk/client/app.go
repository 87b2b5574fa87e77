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

// Apps lists the host's apps.
func (c *Client) Apps(ctx context.Context) (api.AppList, error) {
	return get[api.AppList](ctx, c, "/api/apps")
}

// AddApp has a host that serves all the apps of its database take on a new one, so that it can be deployed.
func (c *Client) AddApp(ctx context.Context, request api.AddAppRequest) error {
	return c.send(ctx, http.MethodPost, "/api/apps", request)
}

// ForApp returns a client of one of the host's apps.
func (c *Client) ForApp(name string) *Client {
	forApp := *c
	forApp.config.URL += pathOf("/apps/%s", name)
	return &forApp
}
