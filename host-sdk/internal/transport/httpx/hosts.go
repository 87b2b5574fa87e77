package httpx

import (
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"github.com/tierhost/tierhost/plugin"
)

// Hostname returns the name in a Host header, in lower case and without a port or a final dot.
func Hostname(hostPort string) string {
	return strings.TrimSuffix(strings.ToLower((&url.URL{Host: hostPort}).Hostname()), ".")
}

func port(hostPort string) string { return (&url.URL{Host: hostPort}).Port() }

// IsLoopback reports whether a host is a loopback address, localhost, or a subdomain of localhost.
func IsLoopback(hostPort string) bool {
	name := Hostname(hostPort)
	address, err := netip.ParseAddr(name)
	return err == nil && address.IsLoopback() || name == "localhost" || strings.HasSuffix(name, ".localhost")
}

// IsAllowed reports whether a host is loopback or matches an allowed entry, which may have a port or begin with "*.".
func IsAllowed(hostPort string, allowed []string) bool {
	return IsLoopback(hostPort) || slices.ContainsFunc(allowed, func(entry string) bool {
		if port(entry) != "" && port(entry) != port(hostPort) {
			return false
		}
		if suffix, isWildcard := strings.CutPrefix(Hostname(entry), "*"); isWildcard {
			return strings.HasSuffix(Hostname(hostPort), suffix)
		}
		return Hostname(entry) == Hostname(hostPort)
	})
}

// OriginHost returns the host and port of the page that made a request, or "" for an opaque origin.
func OriginHost(r *http.Request) string {
	origin, err := url.Parse(r.Header.Get("Origin"))
	if err != nil || origin.Scheme != "http" && origin.Scheme != "https" {
		return ""
	}
	return origin.Host
}

// HasOrigin reports whether a request has an Origin header, even an empty one.
func HasOrigin(r *http.Request) bool { return len(r.Header.Values("Origin")) > 0 }

// HasForeignOrigin reports whether a request has an Origin header that differs from its Host.
func HasForeignOrigin(r *http.Request) bool {
	return HasOrigin(r) && (r.Host == "" || !strings.EqualFold(OriginHost(r), r.Host))
}

// NotAllowed returns the error for a Host or Origin header that [IsAllowed] rejects.
func NotAllowed(header, value string) error {
	return plugin.Errorf(plugin.CodeForbidden,
		"the %s %.200q is neither loopback nor allowed; add its name to allowed_hosts under [host] in plugin.toml",
		header, value)
}
