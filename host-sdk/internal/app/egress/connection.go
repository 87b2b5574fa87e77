package egress

import (
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/tierhost/tierhost/host-sdk/internal/secret"
)

// The ways to sign in to a service.
const (
	AuthBearer = "bearer"
	AuthHeader = "header"
	AuthQuery  = "query"
	AuthBasic  = "basic"
	AuthOAuth  = "oauth2"
)

// HostHeaders are those that only the host may set. With them a request could reach another site, or get an answer in
// which secrets cannot be masked.
var HostHeaders = []string{
	"Host", "Connection", "Content-Length", "Transfer-Encoding", "Accept-Encoding", "Upgrade", "Te", "Trailer", "Expect",
}

// A Connection is an outside service, and the way to sign in to it. Once the manifest is read it never changes.
type Connection struct {
	Name      string
	Base      Address
	Auth      Auth
	PerMember bool // Each member has a credential of their own.
	Reads     []Route
	WriteRules
	Line int
}

// WriteRules say how a write is protected.
type WriteRules struct {
	IdempotencyHeader string
	IdempotencyWindow time.Duration // How long the service remembers a key; 0 without the header.
	Approval          bool
}

// Auth is how the host signs in. Which fields are set depends on the type.
type Auth struct {
	Type   string // Empty for a service that needs no credential.
	Secret string // The name of the credential, unless it is an OAuth token.
	Name   string // Of the header or the query parameter.
	User   string

	ClientID, ClientSecret string // The second is the name of a secret, or empty.
	ClientAuthInHeader     bool
	AuthorizeURL, TokenURL Address
	Scopes                 []string
}

// SetURL reads the connection's URL.
func (c *Connection) SetURL(source string) (err error) {
	c.Base, err = ParseAddress(source)
	switch {
	case err != nil:
		return err
	case strings.ContainsAny(source, "?#{}* "):
		return errors.New("it has a query, a fragment, a placeholder, a wildcard or a space")
	case strings.Contains(urlParts.FindStringSubmatch(source)[1], "@"):
		return errors.New("it has a user or a password, which belong in auth")
	}
	c.Base.segments = slices.DeleteFunc(c.Base.segments, func(segment string) bool { return segment == "" })
	return nil
}

// URL returns the connection's URL, with no slash at its end.
func (c *Connection) URL() string { return strings.TrimSuffix(c.Base.String(), "/") }

// HasAccounts reports whether its credential comes from a sign-in or a member, and not from the app's secrets.
func (c *Connection) HasAccounts() bool {
	return c.Auth.Type == AuthOAuth || c.Auth.Type != "" && c.PerMember
}

// AppSecret returns the name of the app's secret that the connection needs, or "".
func (c *Connection) AppSecret() string {
	if c.HasAccounts() {
		return c.Auth.ClientSecret
	}
	return c.Auth.Secret
}

// CredentialName is the name under which the connection's credential is masked.
func (c *Connection) CredentialName() string { return cmp.Or(c.Auth.Secret, c.Name) }

// Sign returns the message with a credential, in place of whatever it had there.
func (c *Connection) Sign(m Message, credential string) Message {
	if c.Auth.Type == AuthBasic {
		return c.place(m, base64.StdEncoding.EncodeToString([]byte(c.Auth.User+":"+credential)))
	}
	if c.Auth.Type == AuthQuery {
		credential = escapeInURL(credential)
	}
	return c.place(m, credential)
}

// Mark returns the message as people see it, with a marker where the credential goes.
func (c *Connection) Mark(m Message) Message { return c.place(m, secret.Marker(c.CredentialName())) }

func (c *Connection) place(m Message, encoded string) Message {
	m.Headers = maps.Clone(m.Headers)
	switch c.Auth.Type {
	case AuthBearer, AuthOAuth: // An OAuth token's own type is ignored, as Slack's is "bot" or "user".
		m.Headers["Authorization"] = "Bearer " + encoded
	case AuthBasic:
		m.Headers["Authorization"] = "Basic " + encoded
	case AuthHeader:
		m.Headers[http.CanonicalHeaderKey(c.Auth.Name)] = encoded
	case AuthQuery:
		address, _ := ParseAddress(m.URL) // The connection covers it, so it is valid.
		m.URL = address.withParameter(c.Auth.Name, encoded).String()
	}
	return m
}

// CheckCleartext refuses a credential that would travel over plain http to a host that is not in allow.
func (c *Connection) CheckCleartext(allow []string) error {
	if c.Auth.Type == "" {
		return nil
	}
	sender := fmt.Sprintf("the connection %q", c.Name)
	return cmp.Or(
		c.Base.checkCleartext(allow, sender, cmp.Or(c.Auth.Secret, "its token")),
		c.Auth.TokenURL.checkCleartext(allow, sender, "its sign-in"),
	)
}

// IsWrite reports whether a request to the connection may change something.
func (c *Connection) IsWrite(method string, address Address) bool {
	if slices.Contains([]string{http.MethodGet, http.MethodHead, http.MethodOptions}, method) {
		return false
	}
	below := address.segments[min(len(c.Base.segments), len(address.segments)):]
	return address.mayClimb() || !slices.ContainsFunc(c.Reads, func(read Route) bool {
		return read.matches(method, below) || read.matches(method, address.segments)
	})
}

// A Route is a method and a path. A segment that is * or {name} stands for any one.
type Route struct {
	method   string
	segments []string
}

// ParseRoute reads a text such as "POST /markdown".
func ParseRoute(text string) (_ Route, ok bool) {
	words := strings.Fields(text)
	if len(words) != 2 || words[1][0] != '/' || strings.ContainsAny(words[1], "?#") {
		return Route{}, false
	}
	return Route{strings.ToUpper(words[0]), strings.Split(words[1], "/")[1:]}, true
}

func (r Route) matches(method string, segments []string) bool {
	return r.method == method && slices.EqualFunc(r.segments, segments, func(pattern, segment string) bool {
		return pattern == "*" || pattern != "" && placeholder.FindString(pattern) == pattern || unescape(pattern) == unescape(segment)
	})
}

// Connections are those of one manifest, in the order in which it declares them.
type Connections []*Connection

// Named returns the connection with a name, or nil.
func (all Connections) Named(name string) *Connection {
	if i := slices.IndexFunc(all, func(c *Connection) bool { return c.Name == name }); i >= 0 {
		return all[i]
	}
	return nil
}

// Names lists the names.
func (all Connections) Names() (names []string) {
	for _, c := range all {
		names = append(names, c.Name)
	}
	return names
}

// Covering returns the first of the connections with the longest URL that covers an address, or nil.
func (all Connections) Covering(address Address) (found *Connection) {
	for _, c := range all {
		if c.Base.covers(address) && (found == nil || len(c.Base.segments) > len(found.Base.segments)) {
			found = c
		}
	}
	return found
}
