package door

import (
	"net/http"
	"net/url"
	"slices"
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
	case state.CheckRelease() != nil:
		return state.CheckRelease()
	case state.Release.Static != nil:
		return serveStatic(w, r, releasedFiles(state.Release.Static), state.Settings.Host.StaticFallback)
	default:
		return serveStatic(w, r, folderFiles(state.Settings.Host.StaticDir, d.service.DataRoot()), state.Settings.Host.StaticFallback)
	}
}

// serveProxied guards the dev server, which will serve any file of the project, including the data directory.
func (d *door) serveProxied(w http.ResponseWriter, r *http.Request) error {
	if d.config.Token != "" && !d.authorizePage(w, r) {
		return plugin.Errorf(plugin.CodeUnauthorized, "%v, or open /?door_token=TOKEN once", errNoToken)
	}
	path := r.URL.Path + "/"
	if strings.Contains(strings.ToLower(path), "/"+datadir.Name+"/") || strings.Contains(path, d.service.DataRoot()+"/") {
		return httpx.NotFound(w, r)
	}
	d.proxy.ServeHTTP(w, r)
	return nil
}

// authorizePage accepts the token as a bearer token, a cookie, or a query parameter, which it exchanges for the
// cookie. The cookie authorizes pages, but never calls.
func (d *door) authorizePage(w http.ResponseWriter, r *http.Request) bool {
	cookie := httpx.CookieName(r, d.service.DataRoot()) + "_door"
	if httpx.SameToken(r.URL.Query().Get("door_token"), d.config.Token) {
		httpx.SetTokenCookie(w, r, cookie, d.config.Token)
		// The rest of the query stays as it was sent.
		others := slices.DeleteFunc(strings.Split(r.URL.RawQuery, "&"), func(pair string) bool {
			parsed, _ := url.ParseQuery(pair)
			return parsed.Has("door_token")
		})
		r.URL.RawQuery = strings.Join(others, "&")
		return true
	}
	return httpx.HasBearer(r, d.config.Token) || httpx.HasTokenCookie(r, cookie, d.config.Token)
}
