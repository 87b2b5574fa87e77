package door

import (
	"bytes"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"strings"
	"time"

	"github.com/tierhost/tierhost/host-sdk/internal/app"
	"github.com/tierhost/tierhost/host-sdk/internal/transport/httpx"
)

const indexFile = "index.html"

// serveStatic serves a file in dir. It lists no folder, follows no link out of dir, and serves neither hidden files
// nor the data directory.
func serveStatic(w http.ResponseWriter, r *http.Request, dir, dataDir string) error {
	name := cleanPath(r)
	if dir == "" || app.IsHidden(name) {
		return httpx.NotFound(w, r)
	}
	root, err := os.OpenRoot(app.RealPath(dir))
	if err != nil {
		return httpx.NotFound(w, r)
	}
	defer root.Close()

	target, info, err := resolve(root, name, dataDir)
	if err == nil && info.IsDir() {
		name = path.Join(name, indexFile)
		target, info, err = resolve(root, name, dataDir)
	}
	if err != nil || !info.Mode().IsRegular() {
		return httpx.NotFound(w, r)
	}
	file, err := root.Open(target)
	if err != nil {
		return httpx.NotFound(w, r)
	}
	defer file.Close()
	// Last-Modified has only whole seconds, so it would miss a second save within the same second.
	etag := fmt.Sprintf("%x-%x", info.ModTime().UnixNano(), info.Size())
	return serveFile(w, r, name, etag, file)
}

// resolve follows the links in name, and returns the target's path relative to root.
//
// The root refuses a target outside itself. Links are resolved beforehand because it would also refuse an absolute
// link that stays inside, and would follow a link into a data directory that is inside.
func resolve(root *os.Root, name, dataDir string) (string, fs.FileInfo, error) {
	target, err := filepath.EvalSymlinks(filepath.Join(root.Name(), name))
	if err != nil {
		return "", nil, err
	}
	if app.Within(app.RealPath(dataDir), target) {
		return "", nil, fs.ErrNotExist
	}
	relative, err := filepath.Rel(root.Name(), target)
	if err != nil {
		return "", nil, err
	}
	info, err := root.Stat(relative)
	return relative, info, err
}

// serveReleased serves a static file that was stored with a release.
func serveReleased(w http.ResponseWriter, r *http.Request, static *app.Static) error {
	requested := cleanPath(r)
	for _, name := range []string{requested, path.Join(requested, indexFile)} {
		if data, found := static.Files[name[1:]]; found {
			return serveFile(w, r, name, static.Digest, bytes.NewReader(data))
		}
	}
	return httpx.NotFound(w, r)
}

// serveFile serves the file called name, which is either the requested path or that folder's index.
func serveFile(w http.ResponseWriter, r *http.Request, name, etag string, content io.ReadSeeker) error {
	if r.Method != http.MethodGet && r.Method != http.MethodHead {
		return httpx.WrongMethod(w, r, "GET, HEAD")
	}
	requested := cleanPath(r)
	if name != requested && requested != "/" && !strings.HasSuffix(r.URL.Path, "/") {
		// The location is relative, so that it works under any prefix that the door is mounted at.
		location := url.URL{Path: "./" + path.Base(requested) + "/", RawQuery: r.URL.RawQuery}
		w.Header().Set("Location", location.String())
		w.WriteHeader(http.StatusFound)
		return nil
	}
	w.Header().Set("ETag", `"`+etag+`"`)
	w.Header().Set("Cache-Control", "no-cache")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	http.ServeContent(w, r, name, time.Time{}, content)
	return nil
}

func cleanPath(r *http.Request) string { return path.Clean("/" + r.URL.Path) }
