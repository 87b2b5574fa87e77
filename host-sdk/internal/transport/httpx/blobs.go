package httpx

import (
	"cmp"
	"fmt"
	"io"
	"mime"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"time"

	"github.com/tierhost/tierhost/host-sdk/api"
	"github.com/tierhost/tierhost/host-sdk/internal/app"
	"github.com/tierhost/tierhost/host-sdk/internal/service"
	"github.com/tierhost/tierhost/plugin"
)

// drainTimeout is how long the rest of a refused upload is read.
const drainTimeout = 5 * time.Second

// ReceiveBlob stores a request's body for a member, and answers with the blob or the refusal.
func ReceiveBlob(w http.ResponseWriter, r *http.Request, s *service.Service, state *app.State, member string) error {
	stored, err := receive(w, r, s, state, member)
	if err == nil {
		return WriteJSON(w, http.StatusCreated, stored)
	}
	// A browser reads no answer until it has sent its body, and would report only a broken connection.
	response := http.NewResponseController(w)
	_ = response.EnableFullDuplex() // An embedder's writer may not support it.
	w.Header().Set("Connection", "close")
	WriteError(w, err)
	if response.Flush() == nil && response.SetReadDeadline(time.Now().Add(drainTimeout)) == nil {
		_, _ = io.Copy(io.Discard, r.Body)
	}
	return nil
}

func receive(w http.ResponseWriter, r *http.Request, s *service.Service, state *app.State, member string) (api.Blob, error) {
	if strings.HasPrefix(strings.ToLower(r.Header.Get("Content-Type")), "multipart/form-data") {
		return api.Blob{}, plugin.Errorf(plugin.CodeUnsupportedMediaType,
			"the body is a form; send the file itself, as upload() in client.js and curl --data-binary do")
	}
	query, err := url.ParseQuery(r.URL.RawQuery)
	if err != nil {
		return api.Blob{}, plugin.Errorf(plugin.CodeBadRequest, "the query is malformed (%v); percent-encode the name", err)
	}
	body, isCompressed, err := Decompress(w, r, StreamReader(w, r))
	if err != nil {
		return api.Blob{}, err
	}
	length := r.ContentLength
	if isCompressed {
		length = -1
	}
	return s.Upload(r.Context(), state, api.UploadRequest{Name: query.Get("name"), Member: member}, body, length)
}

// shownTypes are those that a browser may show. It saves any other, since that could be a page or a script.
var shownTypes = regexp.MustCompile(`^(image/(png|jpeg|gif|webp|avif|bmp)|audio/.*|video/.*|application/pdf|text/plain(;.*)?)$`)

// ServeBlob sends a blob, or a range of it.
func ServeBlob(w http.ResponseWriter, r *http.Request, download service.Download) {
	disposition := "attachment"
	if shownTypes.MatchString(download.ContentType) {
		disposition = "inline"
	}
	header := w.Header()
	header.Set("Content-Type", download.ContentType)
	header.Set("Content-Disposition", mime.FormatMediaType(disposition, map[string]string{"filename": cmp.Or(download.Name, download.ID)}))
	// Even if it is shown, it runs no script and has no origin.
	header.Set("Content-Security-Policy", "sandbox; default-src 'none'; media-src 'self'; style-src 'unsafe-inline'")
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("Cache-Control", fmt.Sprintf("private, max-age=%d", int64(download.MaxAge.Seconds())))
	header.Set("ETag", `"`+download.SHA256+`"`)
	http.ServeContent(pacedResponse{w}, r, "", time.Time{}, download.Content)
}

// A pacedResponse can be of any length, as long as each write finishes within [TransferTimeout].
type pacedResponse struct{ http.ResponseWriter }

func (p pacedResponse) Write(data []byte) (int, error) {
	SetWriteTimeout(p.ResponseWriter, TransferTimeout)
	return p.ResponseWriter.Write(data)
}
