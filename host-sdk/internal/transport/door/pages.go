package door

import (
	"net/http"
	"strings"

	"github.com/tierhost/tierhost/host-sdk/internal/app"
	"github.com/tierhost/tierhost/host-sdk/internal/app/datadir"
	"github.com/tierhost/tierhost/host-sdk/internal/transport/httpx"
	"github.com/tierhost/tierhost/plugin"
)

// servePage answers a request that is neither a call nor a webhook.
func (d *door) servePage(w http.ResponseWriter, r *http.Request, state *app.State) error {
	switch {
	case d.proxy != nil:
		return d.serveProxied(w, r)
	case state.Release.Static != nil:
		return serveReleased(w, r, state.Release.Static)
	default:
		return serveStatic(w, r, state.Settings.Host.StaticDir, d.service.DataDir())
	}
}

// serveProxied guards the dev server, which will serve any file of the project, including the data directory.
func (d *door) serveProxied(w http.ResponseWriter, r *http.Request) error {
	if d.config.Token != "" && !d.authorizePage(w, r) {
		return plugin.Errorf(plugin.CodeUnauthorized, "%v, or open /?door_token=TOKEN once", errNoToken)
	}
	path := r.URL.Path + "/"
	if strings.Contains(strings.ToLower(path), "/"+datadir.Name+"/") || strings.Contains(path, d.service.DataDir()+"/") {
		return httpx.NotFound(w, r)
	}
	d.proxy.ServeHTTP(w, r)
	return nil
}

// authorizePage accepts the token as a bearer token, a cookie, or a query parameter, which it exchanges for the
// cookie. The cookie authorizes pages, but never calls.
func (d *door) authorizePage(w http.ResponseWriter, r *http.Request) bool {
	cookie := httpx.CookieName(r) + "_door"
	query := r.URL.Query()
	if httpx.SameToken(query.Get("door_token"), d.config.Token) {
		httpx.SetTokenCookie(w, r, cookie, d.config.Token)
		query.Del("door_token")
		r.URL.RawQuery = query.Encode()
		return true
	}
	return httpx.HasBearer(r, d.config.Token) || httpx.HasTokenCookie(r, cookie, d.config.Token)
}
