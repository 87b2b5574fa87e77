package admin

import (
	"cmp"

	"github.com/tierhost/tierhost/host-sdk/internal/service"
	"github.com/tierhost/tierhost/host-sdk/internal/transport/httpx"
)

func (a *admin) listBlobs(r *request) (any, error) { return a.service.Blobs(r.fileQuery()) }

func (a *admin) uploadBlob(r *request) error {
	return httpx.ReceiveBlob(r.w, r.Request, a.service, a.service.CurrentState(), cmp.Or(r.query("member"), service.DefaultMember))
}

func (a *admin) downloadBlob(r *request) error {
	download, err := a.service.Blob(r.PathValue("id"))
	if err == nil {
		httpx.ServeBlob(r.w, r.Request, download)
	}
	return err
}

func (a *admin) deleteBlob(r *request) (any, error) {
	return empty, a.service.DeleteBlob(r.Context(), r.PathValue("id"))
}
