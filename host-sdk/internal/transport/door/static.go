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
	"slices"
	"strings"
	"time"

	"github.com/tierhost/tierhost/host-sdk/internal/app"
	"github.com/tierhost/tierhost/host-sdk/internal/transport/httpx"
)

const indexFile = "index.html"

// assetExtensions mark a path as a file's, and not a route's. A route can have a dot too, as /users/ada.lovelace does.
var assetExtensions = strings.Fields(`.js .mjs .cjs .css .map .json .wasm .webmanifest .xml .txt .csv .pdf .zip
	.png .jpg .jpeg .gif .svg .webp .avif .ico .woff .woff2 .ttf .otf .mp3 .mp4 .webm .ogg .wav`)

// A staticFile is an open file. Its name is either the path that was asked for, or that folder's index.
type staticFile struct {
	name, etag string
	content    io.ReadSeeker
	close      func() error
}

// A fileFinder opens the file at a clean URL path, or returns nil.
type fileFinder func(name string) *staticFile

// serveStatic serves the requested file. If there is none, a browser that asks for a page gets fallback, if that is set.
func serveStatic(w http.ResponseWriter, r *http.Request, find fileFinder, fallback string) error {
	requested := path.Clean("/" + r.URL.Path)
	file, isFallback := find(requested), false
	if file == nil && fallback != "" && mayBeRoute(requested) && isRead(r) {
		w.Header().Add("Vary", "Accept")
		if acceptsHTML(r) {
			file, isFallback = find(path.Join("/", fallback)), true
		}
	}
	if file == nil {
		return httpx.NotFound(w, r)
	}
	defer func() { _ = file.close() }()
	if !isRead(r) {
		return httpx.WrongMethod(w, r, "GET, HEAD")
	}
	if file.name != requested && requested != "/" && !strings.HasSuffix(r.URL.Path, "/") && !isFallback {
		// The location is relative, so that it works under any prefix that the door is mounted at.
		location := url.URL{Path: "./" + path.Base(requested) + "/", RawQuery: r.URL.RawQuery}
		w.Header().Set("Location", location.String())
		w.WriteHeader(http.StatusFound)
		return nil
	}
	w.Header().Set("ETag", `"`+file.etag+`"`)
	w.Header().Set("Cache-Control", "no-cache")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	http.ServeContent(w, r, file.name, time.Time{}, file.content)
	return nil
}

func isRead(r *http.Request) bool { return r.Method == http.MethodGet || r.Method == http.MethodHead }

func acceptsHTML(r *http.Request) bool { return strings.Contains(r.Header.Get("Accept"), "text/html") }

// mayBeRoute reports whether a path could be one of a single-page app's own.
func mayBeRoute(name string) bool {
	isHosts := strings.HasPrefix(name, "/_terminus/") || strings.HasPrefix(name, webhookPrefix)
	return !isHosts && !strings.Contains(name, "/.") && !slices.Contains(assetExtensions, strings.ToLower(path.Ext(name)))
}

// folderFiles finds the files in dir. It lists no folder, follows no link out of dir, and finds neither hidden files
// nor the data directory.
func folderFiles(dir, dataDir string) fileFinder {
	return func(name string) *staticFile {
		if dir == "" || app.IsHidden(name) {
			return nil
		}
		root, err := os.OpenRoot(app.RealPath(dir))
		if err != nil {
			return nil
		}
		defer root.Close()

		target, info, err := resolve(root, name, dataDir)
		if err == nil && info.IsDir() {
			name = path.Join(name, indexFile)
			target, info, err = resolve(root, name, dataDir)
		}
		if err != nil || !info.Mode().IsRegular() {
			return nil
		}
		file, err := root.Open(target)
		if err != nil {
			return nil
		}
		// Last-Modified has only whole seconds, so it would miss a second save within the same second.
		etag := fmt.Sprintf("%x-%x", info.ModTime().UnixNano(), info.Size())
		return &staticFile{name: name, etag: etag, content: file, close: file.Close}
	}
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

// releasedFiles finds the files that were stored with a release.
func releasedFiles(static *app.Static) fileFinder {
	return func(requested string) *staticFile {
		for _, name := range []string{requested, path.Join(requested, indexFile)} {
			if data, found := static.Files[name[1:]]; found {
				return &staticFile{name: name, etag: static.Digest, content: bytes.NewReader(data), close: func() error { return nil }}
			}
		}
		return nil
	}
}
