package admin

import (
	"crypto/rand"
	"net/http"
	"net/netip"
	"regexp"
	"slices"
	"strings"

	"github.com/hashicorp/go-hclog"

	"github.com/tierhost/tierhost/host-sdk/internal/transport/console"
	"github.com/tierhost/tierhost/host-sdk/internal/transport/httpx"
	"github.com/tierhost/tierhost/plugin"
)

const requestIDHeader = "X-Request-Id"

var validRequestID = regexp.MustCompile(`^[A-Za-z0-9._-]{1,64}$`)

var securityHeaders = map[string]string{
	"Cache-Control": "no-store",
	"Content-Security-Policy": "default-src 'self'; script-src 'self' " + console.ScriptHash +
		"; object-src 'none'; base-uri 'none'; form-action 'self'; frame-ancestors 'none'",
	"Cross-Origin-Opener-Policy":   "same-origin",
	"Cross-Origin-Resource-Policy": "same-origin",
	"Referrer-Policy":              "no-referrer",
	"X-Content-Type-Options":       "nosniff",
	"X-Frame-Options":              "DENY",
}

var errNoToken = plugin.Errorf(plugin.CodeUnauthorized, "this needs the admin token, which is new at each start; "+
	"send it as Authorization: Bearer TOKEN, or open the URL that the host printed")

// A guard decides who may use the admin API.
type guard struct {
	config Config
	// settingsHosts returns allowed_hosts from the settings.
	settingsHosts func() []string
}

// admit applies the rules for every request, including those that need no token.
func (g *guard) admit(w http.ResponseWriter, r *http.Request) error {
	g.setHeaders(w, r)
	if err := g.checkHost(r); err != nil {
		return err
	}
	return checkOrigin(r)
}

func isSignIn(r *http.Request) bool {
	return r.URL.Path == "/" && r.Method == http.MethodGet && r.URL.Query().Has("token")
}

// setHeaders sets the headers that every answer has, and logs the request under its id.
func (g *guard) setHeaders(w http.ResponseWriter, r *http.Request) {
	for name, value := range securityHeaders {
		w.Header().Set(name, value)
	}
	id := r.Header.Get(requestIDHeader)
	if !validRequestID.MatchString(id) {
		id = strings.ToLower(rand.Text())
	}
	w.Header().Set(requestIDHeader, id)
	g.config.Log.Debug("admin request", "id", id, "method", r.Method, "path", hclog.Quote(r.URL.Path))
}

// checkHost prevents DNS rebinding. That needs a name, so any IP address is accepted.
func (g *guard) checkHost(r *http.Request) error {
	if _, err := netip.ParseAddr(httpx.Hostname(r.Host)); err == nil {
		return nil
	}
	allowed := slices.Concat(g.settingsHosts(), g.config.AllowedHosts)
	if !httpx.IsAllowed(r.Host, allowed) {
		return httpx.NotAllowed("Host", r.Host)
	}
	return nil
}

var crossOriginProtection = http.NewCrossOriginProtection()

// checkOrigin refuses requests from other origins' pages. That includes other ports of this machine, to which a
// browser would send the token's cookie.
func checkOrigin(r *http.Request) error {
	checked := *r
	checked.Host = strings.ToLower(r.Host)
	// CrossOriginProtection lets safe methods through, but here reads are private too. So everything except
	// following a link is checked as if it were a POST.
	if r.Header.Get("Sec-Fetch-Mode") != "navigate" {
		checked.Method = http.MethodPost
	}
	// It also ignores Origin when there is a Sec-Fetch-Site. Here a foreign Origin is always refused.
	if crossOriginProtection.Check(&checked) != nil || httpx.HasForeignOrigin(r) {
		return plugin.Errorf(plugin.CodeForbidden,
			"the admin API answers only its own pages, not the Origin %.200q", r.Header.Get("Origin"))
	}
	return nil
}

func (g *guard) cookieName(r *http.Request) string { return httpx.CookieName(r, g.config.CookieScope) }

func (g *guard) hasToken(r *http.Request) bool {
	return httpx.HasBearer(r, g.config.Token) || httpx.HasTokenCookie(r, g.cookieName(r), g.config.Token)
}

// signIn exchanges the token in the console's URL for a cookie, and redirects to remove it from the address bar.
// A browser with a wrong token is redirected too, because the console explains what to do.
func (g *guard) signIn(w http.ResponseWriter, r *http.Request) error {
	if httpx.SameToken(r.URL.Query().Get("token"), g.config.Token) {
		httpx.SetTokenCookie(w, r, g.cookieName(r), g.config.Token)
	} else if !strings.Contains(r.Header.Get("Accept"), "text/html") {
		return errNoToken
	}
	redirect(w, "./", "")
	return nil
}
