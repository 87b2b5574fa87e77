package web

import (
	"crypto/subtle"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"github.com/tierhost/tierhost/plugin"
)

func hostname(hostPort string) string {
	return strings.TrimSuffix(strings.ToLower((&url.URL{Host: hostPort}).Hostname()), ".")
}

func isLoopback(hostPort string) bool {
	name := hostname(hostPort)
	address, err := netip.ParseAddr(name)
	return err == nil && address.IsLoopback() || name == "localhost" || strings.HasSuffix(name, ".localhost")
}

// isAllowed knows loopback and the allowed hosts, which may have a port or begin with "*.".
func isAllowed(hostPort string, allowed []string) bool {
	return isLoopback(hostPort) || slices.ContainsFunc(allowed, func(entry string) bool {
		if port := (&url.URL{Host: entry}).Port(); port != "" && port != (&url.URL{Host: hostPort}).Port() {
			return false
		}
		if suffix, wild := strings.CutPrefix(hostname(entry), "*"); wild {
			return strings.HasSuffix(hostname(hostPort), suffix)
		}
		return hostname(entry) == hostname(hostPort)
	})
}

// originHost gives the host and port of the page that made a request, or "" for an opaque origin.
func originHost(r *http.Request) string {
	origin, err := url.Parse(r.Header.Get("Origin"))
	if err != nil || origin.Scheme != "http" && origin.Scheme != "https" {
		return ""
	}
	return origin.Host
}

func hasOrigin(r *http.Request) bool { return len(r.Header.Values("Origin")) > 0 }

func isSameOrigin(r *http.Request) bool {
	return r.Host != "" && strings.EqualFold(originHost(r), r.Host)
}

func refuseHeader(name, value string) error {
	return plugin.Errorf(plugin.CodeForbidden, "the %s %.200q is neither loopback nor allowed; add its name to allowed_hosts under [host] in plugin.toml", name, value)
}

func sameToken(given, token string) bool {
	return subtle.ConstantTimeCompare([]byte(given), []byte(token)) == 1
}

func hasBearer(r *http.Request, token string) bool {
	scheme, given, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	return strings.EqualFold(scheme, "Bearer") && sameToken(strings.TrimSpace(given), token)
}

func cookieName(r *http.Request) string { return cookiePrefix + (&url.URL{Host: r.Host}).Port() }

func setTokenCookie(w http.ResponseWriter, r *http.Request, name, token string) {
	http.SetCookie(w, &http.Cookie{Name: name, Value: url.QueryEscape(token), Path: "/", HttpOnly: true, Secure: r.TLS != nil, SameSite: http.SameSiteStrictMode})
}

func hasTokenCookie(r *http.Request, name, token string) bool {
	return slices.ContainsFunc(r.CookiesNamed(name), func(cookie *http.Cookie) bool { return sameToken(cookie.Value, url.QueryEscape(token)) })
}
