package service

import (
	"context"
	"io"
	"net/url"
	"time"

	"github.com/tierhost/tierhost/host-sdk/api"
	"github.com/tierhost/tierhost/host-sdk/internal/app"
	"github.com/tierhost/tierhost/host-sdk/internal/base/errcode"
	"github.com/tierhost/tierhost/host-sdk/internal/blob"
	"github.com/tierhost/tierhost/host-sdk/internal/run"
	"github.com/tierhost/tierhost/records/blobs"
)

// Upload stores a stream as a blob, under the app's rules. length is -1 if it is not known.
func (s *Service) Upload(
	ctx context.Context, state *app.State, request api.UploadRequest, body io.Reader, length int64,
) (api.Blob, error) {
	if err := run.CheckCaller(request.Member); err != nil {
		return api.Blob{}, err
	}
	upload := blob.Upload{Manifest: state.Manifest, Settings: state.Settings, Member: request.Member, Name: request.Name}
	return s.config.Blobs.Receive(ctx, upload, body, length)
}

// Blobs returns a page of blobs, newest first.
func (s *Service) Blobs(query api.FileQuery) (api.BlobPage, error) {
	if err := checkFileQuery(query); err != nil {
		return api.BlobPage{}, err
	}
	filter := blobs.Filter{Member: query.Member, NamePrefix: query.Prefix}
	page, err := blob.List(s.config.DB.Direct(), filter, query.After, blob.MaxPage)
	return page, errcode.Add(err)
}

// A Download is a blob and its bytes.
type Download struct {
	api.Blob
	Content io.ReadSeeker
	// MaxAge is how long a browser may keep it.
	MaxAge time.Duration
}

// Blob opens a blob.
func (s *Service) Blob(id string) (Download, error) {
	found, err := blobs.Find(s.config.DB.Direct(), id)
	return Download{Blob: blob.Describe(found), Content: s.config.Blobs.Store().Open(found)}, errcode.Add(err)
}

// LinkedBlob opens a blob for the holder of a link, which has that query.
func (s *Service) LinkedBlob(id string, query url.Values) (Download, error) {
	left, err := s.config.Blobs.CheckLink(id, query)
	if err != nil {
		return Download{}, errcode.Add(err)
	}
	download, err := s.Blob(id)
	download.MaxAge = left
	return download, err
}

// DeleteBlob deletes a blob, which must exist.
func (s *Service) DeleteBlob(ctx context.Context, id string) error {
	_, err := blobs.Find(s.config.DB.Direct(), id)
	if err == nil {
		_, err = s.config.Blobs.Store().Delete(ctx, id)
	}
	return errcode.Add(err)
}
