package admin

import (
	"context"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strings"

	"github.com/tierhost/tierhost/host-sdk/api"
	"github.com/tierhost/tierhost/host-sdk/internal/app/config"
	"github.com/tierhost/tierhost/host-sdk/internal/transport/console"
	"github.com/tierhost/tierhost/host-sdk/internal/transport/httpx"
	"github.com/tierhost/tierhost/plugin"
)

const appsPrefix = "/apps/"

// Apps are the apps of a host that may have several.
type Apps interface {
	List() api.AppList
	// Add takes on an app that has no release yet.
	Add(ctx context.Context, name string) error
	// Ready returns nil unless the host is stopping.
	Ready() error
	// Serve passes a request to an app's own admin API, and opens the app for it.
	Serve(w http.ResponseWriter, r *http.Request, name string) error
	// ServeIfOpen is like Serve, but neither opens the app nor keeps it open. It returns the error of a failed one.
	ServeIfOpen(w http.ResponseWriter, r *http.Request, name string) (served bool, err error)
}

type group struct {
	guard
	apps   Apps
	bodies *httpx.BodyReader
	limits *config.Limits
}

// NewGroup returns the handler that lists a host's apps, and has each one's admin API under /apps/NAME/.
func NewGroup(apps Apps, limits *config.Limits, config Config) http.Handler {
	g := &group{
		guard: guard{config, func() []string { return nil }},
		apps:  apps, bodies: httpx.NewBodyReader(), limits: limits,
	}
	return httpx.Endpoint(g.serve)
}

// splitAppPath returns the name in /apps/NAME/REST, and the request for /REST. For any other path it returns nil.
func splitAppPath(r *http.Request) (name string, inner *http.Request) {
	rest, isOfApp := strings.CutPrefix(r.URL.EscapedPath(), appsPrefix)
	if !isOfApp {
		return "", nil
	}
	escapedName, _, _ := strings.Cut(rest, "/")
	inner, address := new(*r), *r.URL
	inner.URL, address.RawPath = &address, rest[len(escapedName):]
	address.Path, _ = url.PathUnescape(address.RawPath) // EscapedPath is always valid.
	name, _ = url.PathUnescape(escapedName)
	return name, inner
}

// addSlash redirects /apps/NAME, since the console's links are relative.
func addSlash(w http.ResponseWriter, r *http.Request) {
	original, _, _ := strings.Cut(r.RequestURI, "?")
	redirect(w, "./"+path.Base(original)+"/", r.URL.RawQuery)
}

// redirect keeps the address relative, so that it works under any prefix.
func redirect(w http.ResponseWriter, to, query string) {
	w.Header().Set("Location", strings.TrimSuffix(to+"?"+query, "?"))
	w.WriteHeader(http.StatusSeeOther)
}

func (g *group) serve(w http.ResponseWriter, r *http.Request) error {
	if err := g.admit(w, r); err != nil {
		return err
	}
	if name, inner := splitAppPath(r); inner != nil {
		return g.serveApp(w, inner, name)
	}
	switch path := r.URL.Path; {
	case path == "/api/health":
		return httpx.WriteJSON(w, http.StatusOK, api.Health{Status: "ok"})
	case path == "/api/ready":
		return writeReady(w, g.apps.Ready())
	case isSignIn(r):
		return g.signIn(w, r)
	case console.Has(path) && (path != "/" || !g.hasToken(r)):
		return serveConsole(w, r) // It says how to sign in.
	case !g.hasToken(r):
		return errNoToken
	case path == "/api/apps":
		return g.serveList(w, r)
	}
	apps := g.apps.List().Apps
	switch {
	case r.URL.Path == "/" && len(apps) > 0:
		first := max(0, slices.IndexFunc(apps, func(a api.AppSummary) bool { return a.State == api.AppOpen }))
		redirect(w, "."+appsPrefix+apps[first].Name+"/", "")
		return nil
	case len(apps) == 1:
		return g.serveApp(w, r, apps[0].Name)
	}
	return plugin.Errorf(plugin.CodeNotFound,
		"this host has %d apps, which /api/apps lists; each one's API and console are under /apps/NAME/", len(apps))
}

func writeReady(w http.ResponseWriter, notReady error) error {
	if notReady != nil {
		return notReady
	}
	return httpx.WriteJSON(w, http.StatusOK, api.Health{Status: "ready"})
}

func (g *group) serveList(w http.ResponseWriter, r *http.Request) error {
	switch r.Method {
	case http.MethodGet, http.MethodHead:
	case http.MethodPost:
		body, err := g.bodies.ReadObject(w, r, g.limits, "name")
		if err != nil {
			return err
		}
		defer body.Release()
		name, err := body.Object().String("name")
		if err == nil {
			err = g.apps.Add(r.Context(), name)
		}
		if err != nil {
			return err
		}
	default:
		return httpx.WrongMethod(w, r, "GET, POST")
	}
	return httpx.WriteJSON(w, http.StatusOK, g.apps.List())
}

// serveApp opens an app only for a request that has the token, and not for monitoring.
func (g *group) serveApp(w http.ResponseWriter, r *http.Request, name string) error {
	switch path := r.URL.Path; {
	case path == "":
		addSlash(w, r)
		return nil
	case isSignIn(r):
		return g.signIn(w, r)
	case console.Has(path):
		return serveConsole(w, r)
	case path == "/api/health" || path == "/api/ready":
		return g.serveHealth(w, r, name)
	case !g.hasToken(r):
		return errNoToken
	case path == "/metrics":
		_, err := g.apps.ServeIfOpen(w, r, name) // A closed app has none.
		return err
	}
	return g.apps.Serve(w, r, name)
}

func (g *group) serveHealth(w http.ResponseWriter, r *http.Request, name string) error {
	served, err := g.apps.ServeIfOpen(w, r, name)
	switch {
	case served || err != nil && plugin.AsError(err).Code == plugin.CodeNotFound:
		return err
	case r.URL.Path == "/api/health":
		return httpx.WriteJSON(w, http.StatusOK, api.Health{Status: "ok"})
	case err != nil: // Anyone may ask, so the cause is left out.
		err = plugin.Errorf(plugin.CodeUnavailable, "the app has failed; /api/apps says why")
	}
	return writeReady(w, err)
}
