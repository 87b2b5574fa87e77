package web

import (
	"bytes"
	"fmt"
	"io"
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
	if dir == "" || app.IsHidden(name) {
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
	if err != nil || !info.Mode().IsRegular() || !app.Within(dir, target) || app.Within(app.RealPath(dataDir), target) {
		return notFound(w, r)
	}
	file, err := os.Open(target)
	if err != nil {
		return notFound(w, r)
	}
	defer file.Close()
	// A date has only whole seconds, and would miss a second save within one.
	return serveFile(w, r, wanted, isFolder, fmt.Sprintf("%x-%x", info.ModTime().UnixNano(), info.Size()), file)
}

// serveReleased serves a file of a release, as serveStatic would have.
func serveReleased(w http.ResponseWriter, r *http.Request, static *app.Static) error {
	name := path.Clean("/" + r.URL.Path)
	for _, wanted := range []string{name, path.Join(name, "index.html")} {
		if data, found := static.Files[wanted[1:]]; found {
			return serveFile(w, r, wanted, wanted != name, static.Digest, bytes.NewReader(data))
		}
	}
	return notFound(w, r)
}

func serveFile(w http.ResponseWriter, r *http.Request, name string, isIndex bool, version string, content io.ReadSeeker) error {
	switch folder := path.Clean("/" + r.URL.Path); {
	case r.Method != http.MethodGet && r.Method != http.MethodHead:
		return wrongMethod(w, r, "GET, HEAD")
	case isIndex && folder != "/" && !strings.HasSuffix(r.URL.Path, "/"):
		// Relative, so that it holds under whatever prefix the door is mounted.
		w.Header().Set("Location", (&url.URL{Path: "./" + path.Base(folder) + "/", RawQuery: r.URL.RawQuery}).String())
		w.WriteHeader(http.StatusFound)
		return nil
	}
	w.Header().Set("ETag", `"`+version+`"`)
	w.Header().Set("Cache-Control", "no-cache")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	http.ServeContent(w, r, name, time.Time{}, content)
	return nil
}
