package egress

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/url"
	"slices"
	"strings"
)

var defaultPorts = map[string]string{"http": "80", "https": "443"}

// An Address is a web URL in the form in which it is compared and sent.
type Address struct {
	scheme, host, port string
	segments           []string // Of the path, still escaped, with "." and ".." resolved.
	Query              string   // Escaped, without the "?".
}

// ParseAddress reads an absolute URL. It drops any user, password and fragment.
func ParseAddress(text string) (Address, error) {
	text, _, _ = strings.Cut(text, "#")
	text, query, _ := strings.Cut(text, "?")
	parts := urlParts.FindStringSubmatch(text)
	if parts == nil {
		return Address{}, errNotWebURL
	}
	origin, err := url.Parse(parts[1])
	if err != nil || defaultPorts[origin.Scheme] == "" || origin.Hostname() == "" {
		return Address{}, errNotWebURL
	}
	a := Address{
		scheme: origin.Scheme, host: strings.ToLower(origin.Hostname()), port: cmp.Or(origin.Port(), defaultPorts[origin.Scheme]),
		Query: unsafeInQuery.ReplaceAllStringFunc(query, escapeInURL),
	}
	segments := strings.Split(escapeLiteral(parts[2]), "/")[1:]
	for i, segment := range segments {
		plain := unescape(segment)
		if plain == ".." {
			a.segments = a.segments[:max(0, len(a.segments)-1)]
		}
		if plain != "." && plain != ".." {
			a.segments = append(a.segments, segment)
		} else if i == len(segments)-1 {
			a.segments = append(a.segments, "")
		}
	}
	return a, nil
}

var errNotWebURL = errors.New("it does not start with http:// or https:// and a host")

func unescape(segment string) string {
	plain, err := url.PathUnescape(segment)
	if err != nil {
		return segment
	}
	return plain
}

// IsZero reports whether the address has not been set.
func (a Address) IsZero() bool { return a.host == "" }

// HostPort returns the host and the port, as [fetch] allow lists them.
func (a Address) HostPort() string { return net.JoinHostPort(a.host, a.port) }

// Origin returns the scheme, the host and any port that is not the scheme's default.
func (a Address) Origin() string {
	return a.scheme + "://" + strings.TrimSuffix(a.HostPort(), ":"+defaultPorts[a.scheme])
}

// WithoutQuery returns the origin and the path.
func (a Address) WithoutQuery() string { return a.Origin() + "/" + strings.Join(a.segments, "/") }

func (a Address) String() string {
	if a.Query == "" {
		return a.WithoutQuery()
	}
	return a.WithoutQuery() + "?" + a.Query
}

// withParameter returns the address with one value for a query parameter, in place of any that it had.
func (a Address) withParameter(name, escapedValue string) Address {
	pairs := slices.DeleteFunc(strings.Split(a.Query, "&"), func(pair string) bool {
		key, _, _ := strings.Cut(pair, "=")
		plain, _ := url.QueryUnescape(key)
		return pair == "" || plain == name
	})
	a.Query = strings.Join(append(pairs, escapeInURL(name)+"="+escapedValue), "&")
	return a
}

// covers reports whether other is at or below a.
func (a Address) covers(other Address) bool {
	sameSegment := func(x, y string) bool { return unescape(x) == unescape(y) }
	return a.scheme == other.scheme && a.HostPort() == other.HostPort() && len(other.segments) >= len(a.segments) &&
		slices.EqualFunc(a.segments, other.segments[:len(a.segments)], sameSegment) &&
		(len(a.segments) == 0 || !other.mayClimb())
}

// mayClimb reports whether a server could find a ".." in the path. Some decode it before they split it, or twice;
// some take a backslash for a slash; and some drop what follows a semicolon.
func (a Address) mayClimb() bool {
	return slices.ContainsFunc(a.segments, func(segment string) bool {
		return hiddenParent.MatchString(unescape(segment)) || hiddenParent.MatchString(unescape(unescape(segment)))
	})
}

// checkCleartext refuses a secret that would travel over plain http to a host that is not in allow.
func (a Address) checkCleartext(allow []string, sender, secret string) error {
	if a.scheme != "http" || slices.Contains(allow, a.HostPort()) {
		return nil
	}
	return fmt.Errorf("%s would send %s over plain http; use https, or add %q to allow under [fetch] in plugin.toml",
		sender, secret, a.HostPort())
}
