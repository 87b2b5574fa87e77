package web

import (
	"context"
	"crypto/rand"
	"maps"
	"net/http"
	"net/netip"
	"regexp"
	"slices"
	"strings"

	"github.com/tierhost/tierhost/host-sdk/internal/service/metrics"

	"github.com/hashicorp/go-hclog"

	"github.com/tierhost/tierhost/host-sdk/internal/app"
	"github.com/tierhost/tierhost/host-sdk/internal/jobs"
	"github.com/tierhost/tierhost/host-sdk/internal/runner"
	"github.com/tierhost/tierhost/host-sdk/internal/tier"
	"github.com/tierhost/tierhost/host-sdk/internal/transport/console"
	"github.com/tierhost/tierhost/plugin"
)

const (
	// cookiePrefix is followed by the port, so that two hosts on one machine keep their own.
	cookiePrefix    = "tierhost_console_"
	requestIDHeader = "X-Request-Id"
)

var requestID = regexp.MustCompile(`^[A-Za-z0-9._-]{1,64}$`)

var securityHeaders = map[string]string{
	"Cache-Control":                "no-store",
	"Content-Security-Policy":      "default-src 'self'; script-src 'self' " + console.ScriptHash + "; object-src 'none'; base-uri 'none'; form-action 'self'; frame-ancestors 'none'",
	"Cross-Origin-Opener-Policy":   "same-origin",
	"Cross-Origin-Resource-Policy": "same-origin",
	"Referrer-Policy":              "no-referrer",
	"X-Content-Type-Options":       "nosniff",
	"X-Frame-Options":              "DENY",
}

// An Admin is what the admin listener serves.
type Admin struct {
	Workspace    *app.Workspace
	Tiers        *tier.Registry
	Jobs         *jobs.Engine
	Runner       *runner.Runner
	Samples      func() []metrics.Sample
	Closing      <-chan struct{}
	Bodies       Bodies
	Ready        func() error
	Reload       func(context.Context) error
	Metrics      http.Handler
	Token        string
	AllowedHosts []string
	Log          hclog.Logger
}

// methods are the endpoints at one path.
type methods map[string]endpoint

func (m methods) serve(w http.ResponseWriter, r *http.Request) error {
	method := strings.Replace(r.Method, http.MethodHead, http.MethodGet, 1)
	if m[method] == nil {
		return wrongMethod(w, r, strings.Join(slices.Sorted(maps.Keys(m)), ", "))
	}
	return m[method](w, r)
}

// Handler returns the admin API. A route is guarded by where it is mounted: all in private need the token.
func (a *Admin) Handler() http.Handler {
	public := map[string]methods{
		"/api/health": {http.MethodGet: a.health},
		"/api/ready":  {http.MethodGet: a.ready},
	}
	private := map[string]methods{
		"/api/app":                      {http.MethodGet: a.showApp},
		"/api/calls":                    {http.MethodPost: a.call},
		"/api/events":                   {http.MethodGet: a.eventStream()},
		"/api/collections":              {http.MethodGet: a.listCollections},
		"/api/records":                  {http.MethodGet: inCollection(a.queryRecords)},
		"/api/record":                   {http.MethodGet: inCollection(a.getRecord), http.MethodPut: inCollection(a.putRecord), http.MethodDelete: inCollection(a.deleteRecord)},
		"/api/records/export":           {http.MethodGet: a.exportRecords},
		"/api/records/import":           {http.MethodPost: a.importRecords},
		"/api/releases":                 {http.MethodGet: a.listReleases},
		"/api/releases/rollback":        {http.MethodPost: a.rollback},
		"/api/files":                    {http.MethodGet: a.listFiles},
		"/api/file":                     {http.MethodGet: a.downloadFile},
		"/api/submissions":              {http.MethodGet: a.listSubmissions},
		"/api/tiers":                    {http.MethodGet: a.tiers},
		"/api/tiers/reload":             {http.MethodPost: a.reload},
		"/api/runs":                     {http.MethodGet: a.listRuns, http.MethodPost: a.startRun},
		"/api/runs/{id}":                {http.MethodGet: a.showRun},
		"/api/runs/{id}/cancel":         {http.MethodPost: a.cancelRun},
		"/api/runs/{id}/signals/{name}": {http.MethodPost: a.signalRun},
		"/api/runs/{id}/resolve":        {http.MethodPost: a.resolveRun},
		"/api/approvals":                {http.MethodGet: a.listApprovals},
		"/api/approvals/{id}":           {http.MethodPost: a.answerApproval},
		"/api/secrets":                  {http.MethodGet: a.listSecrets},
		"/api/secrets/{name}":           {http.MethodPut: a.setSecret, http.MethodDelete: a.deleteSecret},
		"/metrics":                      {http.MethodGet: a.metrics},
	}
	paths := slices.Sorted(slices.Values(slices.Concat(slices.Collect(maps.Keys(public)), slices.Collect(maps.Keys(private)))))
	private["/api"] = methods{http.MethodGet: func(w http.ResponseWriter, _ *http.Request) error {
		return writeJSON(w, http.StatusOK, map[string]any{"routes": paths})
	}}
	guarded := http.NewServeMux()
	guarded.Handle("/", endpoint(notFound))
	for pattern, endpoints := range private {
		guarded.Handle(pattern, endpoint(endpoints.serve))
	}

	return endpoint(func(w http.ResponseWriter, r *http.Request) error {
		a.stamp(w, r)
		switch err := a.checkSite(r); {
		case err != nil:
			return err
		case public[r.URL.Path] != nil:
			return public[r.URL.Path].serve(w, r)
		case r.URL.Path == "/" && r.Method == http.MethodGet && r.URL.Query().Has("token"):
			return a.signIn(w, r)
		case console.Has(r.URL.Path):
			return methods{http.MethodGet: serveConsole}.serve(w, r)
		case !hasBearer(r, a.Token) && !hasTokenCookie(r, cookieName(r), a.Token):
			return errNoToken
		}
		guarded.ServeHTTP(w, r)
		return nil
	})
}

var errNoToken = plugin.Errorf(plugin.CodeUnauthorized,
	"this needs the admin token, which is new at each start; send it as Authorization: Bearer TOKEN, or open the URL that the host printed")

func (a *Admin) stamp(w http.ResponseWriter, r *http.Request) {
	for name, value := range securityHeaders {
		w.Header().Set(name, value)
	}
	id := r.Header.Get(requestIDHeader)
	if !requestID.MatchString(id) {
		id = strings.ToLower(rand.Text())
	}
	w.Header().Set(requestIDHeader, id)
	a.Log.Debug("admin request", "id", id, "method", r.Method, "path", hclog.Quote(r.URL.Path))
}

func (a *Admin) checkSite(r *http.Request) error {
	// Only a name can be pointed at this machine by someone else's page.
	_, err := netip.ParseAddr(hostname(r.Host))
	if err != nil && !isAllowed(r.Host, slices.Concat(a.Workspace.Last().Settings.Host.AllowedHosts, a.AllowedHosts)) {
		return refuseHeader("Host", r.Host)
	}
	// A page on another port is the same site to a browser, which would send it the cookie.
	fromElsewhere := strings.HasSuffix(r.Header.Get("Sec-Fetch-Site"), "-site") && r.Header.Get("Sec-Fetch-Mode") != "navigate"
	if fromElsewhere || hasOrigin(r) && !isSameOrigin(r) {
		return plugin.Errorf(plugin.CodeForbidden, "the admin API answers only its own pages, not the Origin %.200q", r.Header.Get("Origin"))
	}
	return nil
}

// signIn trades the token in the launch URL for a cookie, and takes it out of the address bar.
func (a *Admin) signIn(w http.ResponseWriter, r *http.Request) error {
	if sameToken(r.URL.Query().Get("token"), a.Token) {
		setTokenCookie(w, r, cookieName(r), a.Token)
	} else if !strings.Contains(r.Header.Get("Accept"), "text/html") {
		return errNoToken // A browser gets the console, which says what to do.
	}
	w.Header().Set("Location", "./") // Relative, so that it holds under any prefix.
	w.WriteHeader(http.StatusSeeOther)
	return nil
}

func serveConsole(w http.ResponseWriter, r *http.Request) error {
	console.Serve(w, r)
	return nil
}

func (a *Admin) health(w http.ResponseWriter, _ *http.Request) error {
	return writeJSON(w, http.StatusOK, map[string]string{"status": "ok"})
}

func (a *Admin) ready(w http.ResponseWriter, _ *http.Request) error {
	if err := a.Ready(); err != nil {
		return err
	}
	return writeJSON(w, http.StatusOK, map[string]string{"status": "ready"})
}

func (a *Admin) tiers(w http.ResponseWriter, _ *http.Request) error {
	return writeJSON(w, http.StatusOK, map[string]any{"tiers": a.Tiers.Statuses()})
}

func (a *Admin) reload(w http.ResponseWriter, r *http.Request) error {
	if err := a.Reload(r.Context()); err != nil {
		return err
	}
	return a.tiers(w, r)
}

func (a *Admin) metrics(w http.ResponseWriter, r *http.Request) error {
	a.Metrics.ServeHTTP(w, r)
	return nil
}
