package client

import (
	"context"
	"time"

	"github.com/tierhost/tierhost/host-sdk/api"
)

// Runs returns a page of runs, newest first.
func (c *Client) Runs(ctx context.Context, query api.RunQuery) (api.RunPage, error) {
	return get[api.RunPage](ctx, c, params{
		"op":     query.Op,
		"status": string(query.Status),
		"member": query.Member,
		"parent": query.Parent,
		"since":  formatTime(query.Since),
		"until":  formatTime(query.Until),
		"q":      query.Text,
		"after":  string(query.After),
		"limit":  formatLimit(query.Limit),
	}.addTo("/api/runs"))
}

func formatTime(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.UTC().Format(time.RFC3339Nano)
}

// Logs returns a page of what runs have printed.
func (c *Client) Logs(ctx context.Context, query api.LogQuery) (api.LogPage, error) {
	return get[api.LogPage](ctx, c, params{
		"op":     query.Op,
		"member": query.Member,
		"q":      query.Text,
		"after":  string(query.After),
		"limit":  formatLimit(query.Limit),
	}.addTo("/api/logs"))
}

// Stats sums up each op's runs within a window that ends now. 0 stands for an hour.
func (c *Client) Stats(ctx context.Context, window time.Duration) (api.Stats, error) {
	return get[api.Stats](ctx, c, params{"window": window.String()}.addTo("/api/stats"))
}
