package client

import (
	"context"
	"net/http"
	"unicode/utf8"

	"github.com/tierhost/tierhost/host-sdk/api"
	"github.com/tierhost/tierhost/plugin"
)

// Secrets returns the names of the secrets that are set.
func (c *Client) Secrets(ctx context.Context) (api.SecretList, error) {
	return get[api.SecretList](ctx, c, "/api/secrets")
}

// SetSecret stores a secret, replacing any earlier value.
func (c *Client) SetSecret(ctx context.Context, name string, request api.SetSecretRequest) error {
	if !utf8.ValidString(request.Value) { // Encoding it as JSON would silently change it.
		return plugin.Errorf(plugin.CodeBadRequest, "the value is not UTF-8 text; store it as base64")
	}
	return c.send(ctx, http.MethodPut, pathOf("/api/secrets/%s", name), request)
}

// DeleteSecret removes a secret.
func (c *Client) DeleteSecret(ctx context.Context, name string) error {
	return c.send(ctx, http.MethodDelete, pathOf("/api/secrets/%s", name), nil)
}
