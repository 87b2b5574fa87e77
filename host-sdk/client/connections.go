package client

import (
	"context"
	"net/http"
	"net/url"

	"github.com/tierhost/tierhost/host-sdk/api"
)

// Connections describes the app's connections, and what each is missing.
func (c *Client) Connections(ctx context.Context) (api.ConnectionList, error) {
	return get[api.ConnectionList](ctx, c, "/api/connections")
}

// Connect lists the secrets and accounts that are missing, with a link at which a person can supply them.
func (c *Client) Connect(ctx context.Context, request api.ConnectRequest) (api.ConnectLink, error) {
	return do[api.ConnectLink](ctx, c, http.MethodPost, "/api/connect", request)
}

// Disconnect removes a member's account at a connection, or the app's if member is empty.
func (c *Client) Disconnect(ctx context.Context, connection, member string) error {
	return c.send(ctx, http.MethodDelete, pathOf("/api/connections/%s", connection)+"?member="+url.QueryEscape(member), nil)
}
