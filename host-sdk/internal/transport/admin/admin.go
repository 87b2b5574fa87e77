// Package admin serves the admin API and the console. Its handlers only parse a request, call the service and
// write the answer. The routes are in routes.go.
package admin

import (
	"cmp"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/hashicorp/go-hclog"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/tierhost/tierhost/host-sdk/api"
	"github.com/tierhost/tierhost/host-sdk/internal/app"
	"github.com/tierhost/tierhost/host-sdk/internal/service"
	"github.com/tierhost/tierhost/host-sdk/internal/transport/console"
	"github.com/tierhost/tierhost/host-sdk/internal/transport/httpx"
)

// Config says whom the admin API admits.
type Config struct {
	Token        string
	AllowedHosts []string
	// CookieScope tells this host's cookie from those of other hosts on the machine. The default is the data directory.
	CookieScope string
	Log         hclog.Logger
}

type admin struct {
	service *service.Service
	guard
	bodies  *httpx.BodyReader
	metrics http.Handler

	publicPaths           map[string]bool
	publicMux, privateMux *http.ServeMux
}

// New returns the handler of the admin API and the console.
func New(s *service.Service, config Config) http.Handler {
	config.CookieScope = cmp.Or(config.CookieScope, s.DataRoot())
	a := &admin{
		service:     s,
		guard:       guard{config, func() []string { return s.State().Settings.Host.AllowedHosts }},
		bodies:      httpx.NewBodyReader(),
		metrics:     promhttp.HandlerFor(s.Metrics(), promhttp.HandlerOpts{}),
		publicPaths: map[string]bool{},
	}
	all := a.routes()
	index := api.Index{Routes: slices.Sorted(maps.Keys(methodsByPath(all)))}
	all = append(all, route{"GET /api", private, ok(func(*request) (any, error) { return index, nil })})

	byAccess := map[access][]route{}
	for _, route := range all {
		byAccess[route.access] = append(byAccess[route.access], route)
	}
	for path := range methodsByPath(byAccess[public]) {
		a.publicPaths[path] = true
	}
	a.publicMux = a.newMux(byAccess[public])
	a.privateMux = a.newMux(byAccess[private])
	return httpx.Endpoint(a.serve)
}

// serve applies the guards, so that no route can be added without them.
func (a *admin) serve(w http.ResponseWriter, r *http.Request) error {
	if err := a.admit(w, r); err != nil {
		return err
	}
	if name, inner := splitAppPath(r); inner != nil && app.Label(name) == a.service.Label() {
		r = inner
	}
	switch {
	case a.publicPaths[r.URL.Path]:
		a.publicMux.ServeHTTP(w, r)
	case r.URL.Path == "":
		addSlash(w, r)
	case isSignIn(r):
		return a.signIn(w, r)
	case console.Has(r.URL.Path):
		return serveConsole(w, r)
	case a.hasToken(r):
		a.privateMux.ServeHTTP(w, r)
	default:
		return errNoToken
	}
	return nil
}

// newMux also registers fallbacks, because the mux's own 404 and 405 answers are not JSON.
func (a *admin) newMux(routes []route) *http.ServeMux {
	mux := http.NewServeMux()
	for _, route := range routes {
		mux.Handle(route.pattern, a.handler(route.serve))
	}
	for path, methods := range methodsByPath(routes) {
		allowed := strings.Join(slices.Sorted(slices.Values(methods)), ", ")
		mux.Handle(path, httpx.Endpoint(func(w http.ResponseWriter, r *http.Request) error {
			return httpx.WrongMethod(w, r, allowed)
		}))
	}
	mux.Handle("/", httpx.Endpoint(httpx.NotFound))
	return mux
}

func methodsByPath(routes []route) map[string][]string {
	methods := map[string][]string{}
	for _, route := range routes {
		method, path, _ := strings.Cut(route.pattern, " ")
		methods[path] = append(methods[path], method)
	}
	return methods
}

func serveConsole(w http.ResponseWriter, r *http.Request) error {
	if r.Method != http.MethodGet && r.Method != http.MethodHead {
		return httpx.WrongMethod(w, r, http.MethodGet)
	}
	console.Serve(w, r)
	return nil
}
