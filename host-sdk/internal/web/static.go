package web

import (
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"strings"
	"time"

	"github.com/tierhost/tierhost/host-sdk/internal/app"
)

// serveStatic serves a file beneath dir. It lists no folder, follows no link out
// of dir, and keeps hidden files and the data directory to itself.
func serveStatic(w http.ResponseWriter, r *http.Request, dir, dataDir string) error {
	name := path.Clean("/" + r.URL.Path)
	if dir == "" || strings.Contains(strings.TrimPrefix(name, "/.well-known"), "/.") {
		return notFound(w, r)
	}
	dir = app.RealPath(dir)
	wanted := filepath.Join(dir, name)
	info, err := os.Stat(wanted)
	isFolder := err == nil && info.IsDir()
	if isFolder {
		wanted = filepath.Join(wanted, "index.html")
		info, err = os.Stat(wanted)
	}
	target := app.RealPath(wanted)
	switch {
	case err != nil || !info.Mode().IsRegular() || !app.Within(dir, target) || app.Within(app.RealPath(dataDir), target):
		return notFound(w, r)
	case r.Method != http.MethodGet && r.Method != http.MethodHead:
		return wrongMethod(w, r, "GET, HEAD")
	case isFolder && name != "/" && !strings.HasSuffix(r.URL.Path, "/"):
		// Relative, so that it holds under whatever prefix the door is mounted.
		w.Header().Set("Location", (&url.URL{Path: "./" + path.Base(name) + "/", RawQuery: r.URL.RawQuery}).String())
		w.WriteHeader(http.StatusFound)
		return nil
	}
	file, err := os.Open(target)
	if err != nil {
		return notFound(w, r)
	}
	defer file.Close()
	// A date has only whole seconds, and would miss a second save within one.
	w.Header().Set("ETag", fmt.Sprintf(`"%x-%x"`, info.ModTime().UnixNano(), info.Size()))
	w.Header().Set("Cache-Control", "no-cache")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	http.ServeContent(w, r, wanted, time.Time{}, file)
	return nil
}
