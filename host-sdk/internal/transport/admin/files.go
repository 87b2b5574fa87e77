package admin

import (
	"mime"
	"path"

	"github.com/tierhost/tierhost/host-sdk/api"
	"github.com/tierhost/tierhost/host-sdk/internal/transport/httpx"
)

func (r *request) fileQuery() api.FileQuery {
	return api.FileQuery{Member: r.query("member"), Prefix: r.query("prefix"), After: api.Cursor(r.query("after"))}
}

func (a *admin) listFiles(r *request) (any, error) { return a.service.Files(r.fileQuery()) }

// downloadFile never lets a browser display the file, because an op wrote it and this origin is the console's.
func (a *admin) downloadFile(r *request) error {
	name := r.query("path")
	content, err := a.service.File(r.query("member"), name)
	if err != nil {
		return err
	}
	disposition := mime.FormatMediaType("attachment", map[string]string{"filename": path.Base(name)})
	r.w.Header().Set("Content-Type", "application/octet-stream")
	r.w.Header().Set("Content-Disposition", disposition)
	httpx.SetWriteTimeout(r.w, httpx.TransferTimeout)
	_, _ = r.w.Write(content) // This fails only if the caller has gone.
	return nil
}

func (a *admin) listSubmissions(r *request) (any, error) {
	return a.service.Submissions(r.query("channel"), api.Cursor(r.query("after")))
}
