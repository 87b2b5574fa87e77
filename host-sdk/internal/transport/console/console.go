// Package console holds the admin listener's pages. They are served as they are written, with no build step.
package console

import (
	"bytes"
	"crypto/sha256"
	"embed"
	"encoding/base64"
	"io/fs"
	"net/http"
	"regexp"
	"strings"
	"time"
)

//go:embed static
var files embed.FS

// ScriptHash allows the page's one inline script, its import map, in a content security policy.
var ScriptHash = func() string {
	page, _ := files.ReadFile("static/index.html") // It is embedded.
	importMap := regexp.MustCompile(`(?s)<script type="importmap">(.*?)</script>`).FindSubmatch(page)[1]
	sum := sha256.Sum256(importMap)
	return "'sha256-" + base64.StdEncoding.EncodeToString(sum[:]) + "'"
}()

// fileAt returns the file for a request's path, or "".
func fileAt(path string) string {
	if path == "/" {
		return "static/index.html"
	}
	if name, ok := strings.CutPrefix(path, "/console/"); ok {
		if info, err := fs.Stat(files, "static/"+name); err == nil && !info.IsDir() {
			return "static/" + name
		}
	}
	return ""
}

// Has reports whether a path is one of the console's files. They hold no data of the app, so they need no token.
func Has(path string) bool { return fileAt(path) != "" }

// Serve answers a request for a path that the console has.
func Serve(w http.ResponseWriter, r *http.Request) {
	name := fileAt(r.URL.Path)
	content, _ := files.ReadFile(name) // It is embedded.
	http.ServeContent(w, r, name, time.Time{}, bytes.NewReader(content))
}
