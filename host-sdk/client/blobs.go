package client

import (
	"context"
	"io"
	"net/http"

	"github.com/tierhost/tierhost/host-sdk/api"
)

// Blobs returns a page of a member's blobs, or of everyone's for "", newest first.
func (c *Client) Blobs(ctx context.Context, member string, after api.Cursor) (api.BlobPage, error) {
	return c.FindBlobs(ctx, api.FileQuery{Member: member, After: after})
}

// FindBlobs is [Client.Blobs] with a filter.
func (c *Client) FindBlobs(ctx context.Context, query api.FileQuery) (api.BlobPage, error) {
	return get[api.BlobPage](ctx, c, fileParams(query).addTo("/api/blobs"))
}

// Upload streams a file to the host, which stores it as a blob under the app's rules. It does not close content.
func (c *Client) Upload(ctx context.Context, request api.UploadRequest, content io.Reader) (api.Blob, error) {
	return upload[api.Blob](ctx, c, params{"name": request.Name, "member": request.Member}.addTo("/api/blobs"), content)
}

// Blob streams a blob's bytes. The caller must close the stream.
func (c *Client) Blob(ctx context.Context, id string) (io.ReadCloser, error) {
	return c.open(ctx, http.MethodGet, pathOf("/api/blobs/%s", id), nil)
}

// DeleteBlob deletes a blob, which must exist.
func (c *Client) DeleteBlob(ctx context.Context, id string) error {
	return c.send(ctx, http.MethodDelete, pathOf("/api/blobs/%s", id), nil)
}
