package door

import (
	"bytes"
	"crypto/sha256"
	_ "embed"
	"fmt"
	"net/http"

	"github.com/tierhost/tierhost/host-sdk/internal/app"
	"github.com/tierhost/tierhost/host-sdk/internal/parity"
)

const clientPath = ownPrefix + "client.js"

//go:embed client.js
var clientSource []byte

var clientETag = fmt.Sprintf("%.8x", sha256.Sum256(clientSource))

// serveClient serves the module for browsers. Like a page, it needs no token.
func (d *door) serveClient(w http.ResponseWriter, r *http.Request, state *app.State) error {
	if err := d.checkHostAndOrigin(r, state); err != nil {
		return err
	}
	if err := parity.Of(state.Settings).Check(parity.Client); err != nil {
		return err
	}
	allowOrigin(w, r)
	return serveStatic(w, r, func(name string) *staticFile {
		return &staticFile{name: name, etag: clientETag, content: bytes.NewReader(clientSource), close: func() error { return nil }}
	}, "")
}
