package httpx

import (
	"crypto/subtle"
	"fmt"
	"hash/crc32"
	"net/http"
	"net/url"
	"slices"
	"strings"
)

// CookiePrefix begins the name of every cookie that holds a token.
const CookiePrefix = "tierhost_console_"

// SameToken compares tokens in constant time.
func SameToken(given, token string) bool {
	return subtle.ConstantTimeCompare([]byte(given), []byte(token)) == 1
}

// HasBearer reports whether a request has the token in its Authorization header.
func HasBearer(r *http.Request, token string) bool {
	scheme, given, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	return strings.EqualFold(scheme, "Bearer") && SameToken(strings.TrimSpace(given), token)
}

// CookieName differs for each host, since a browser sends its cookies to every port and path of a machine. It stays
// the same across restarts, or the browser would collect a cookie for each.
func CookieName(r *http.Request, dataDir string) string {
	return fmt.Sprintf("%s%s_%08x", CookiePrefix, port(r.Host), crc32.ChecksumIEEE([]byte(dataDir)))
}

// SetTokenCookie gives a browser the token in a cookie that scripts cannot read.
func SetTokenCookie(w http.ResponseWriter, r *http.Request, name, token string) {
	http.SetCookie(w, &http.Cookie{
		Name:     name,
		Value:    url.QueryEscape(token),
		Path:     "/",
		HttpOnly: true,
		Secure:   r.TLS != nil,
		SameSite: http.SameSiteStrictMode,
	})
}

// HasTokenCookie reports whether a request has the cookie that [SetTokenCookie] sets.
func HasTokenCookie(r *http.Request, name, token string) bool {
	return slices.ContainsFunc(r.CookiesNamed(name), func(cookie *http.Cookie) bool {
		return SameToken(cookie.Value, url.QueryEscape(token))
	})
}
