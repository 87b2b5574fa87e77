package web

import (
	"encoding/json"
	"fmt"
	"math"
	"mime"
	"net/http"
	"path"
	"strings"
	"time"

	"github.com/tierhost/tierhost/host-sdk/internal/app"
	"github.com/tierhost/tierhost/plugin"
	"github.com/tierhost/tierhost/records/capsule"
	"github.com/tierhost/tierhost/records/collect"
)

const filesPage = 100

func (a *Admin) listFiles(w http.ResponseWriter, r *http.Request) error {
	member, after, _ := strings.Cut(r.URL.Query().Get("after"), "/")
	if member != "" && !app.MemberName.MatchString(member) {
		return errNoCursor
	}
	files, err := capsule.NewStore(a.Jobs.DB).List(capsule.File{Member: member, Path: after}, filesPage)
	if err != nil {
		return err
	}
	list, next := []any{}, ""
	for _, file := range files {
		if list = append(list, map[string]any{"member": file.Member, "path": file.Path, "size_bytes": file.Size}); len(list) == filesPage {
			next = file.Member + "/" + file.Path
		}
	}
	return writeJSON(w, http.StatusOK, map[string]any{"files": list, "next_cursor": cursor(next)})
}

// downloadFile never lets a browser show the file: it is an op's, and this origin is the console's.
func (a *Admin) downloadFile(w http.ResponseWriter, r *http.Request) error {
	member, name := r.URL.Query().Get("member"), r.URL.Query().Get("path")
	if !app.MemberName.MatchString(member) {
		return plugin.Errorf(plugin.CodeBadRequest, "%.70q is not a member", member)
	}
	content, err := capsule.NewStore(a.Jobs.DB).Read(member, name)
	if err != nil {
		return err
	}
	w.Header().Set("Content-Type", "application/octet-stream")
	w.Header().Set("Content-Disposition", mime.FormatMediaType("attachment", map[string]string{"filename": path.Base(name)}))
	_, _ = paced{w: w, patience: transferTimeout}.Write(content) // Fails only if the caller has gone.
	return nil
}

func (a *Admin) listSubmissions(w http.ResponseWriter, r *http.Request) error {
	query := r.URL.Query()
	before := collect.Submission{CreatedAt: math.MaxInt64}
	if after := query.Get("after"); after != "" {
		if _, err := fmt.Sscanf(after, "%d/%s", &before.CreatedAt, &before.ID); err != nil {
			return errNoCursor
		}
	}
	submissions, err := collect.List(a.Jobs.DB.Direct(), query.Get("channel"), before, filesPage)
	if err != nil {
		return err
	}
	list, next := []any{}, ""
	for _, s := range submissions {
		list = append(list, map[string]any{"id": s.ID, "member": s.Member, "created_at": time.UnixMilli(s.CreatedAt).UTC(), "payload": json.RawMessage(s.Payload)})
		if len(list) == filesPage {
			next = fmt.Sprintf("%d/%s", s.CreatedAt, s.ID)
		}
	}
	return writeJSON(w, http.StatusOK, map[string]any{"submissions": list, "next_cursor": cursor(next)})
}
