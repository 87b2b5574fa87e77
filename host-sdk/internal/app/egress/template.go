// Package egress holds the request templates of an app's manifest, and fills them with parameters and secrets.
// Package capability/web sends the requests.
package egress

import (
	"errors"
	"fmt"
	"net"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/tierhost/tierhost/records/secrets"
)

const secretPrefix = "secret."

var (
	// placeholder matches {name} and {secret.NAME}. It also matches {{name}}, which is the escape for a literal
	// {name}, and misspellings of {secret.NAME}, so that they can be reported.
	placeholder = regexp.MustCompile(`\{\{[A-Za-z_][\w.-]*\}\}|\{ *(?i:secrets?)[.:][^{}]*\}|\{[A-Za-z_][\w-]*\}`)
	urlParts    = regexp.MustCompile(`^([^:/?#]*://[^/?#]*)([^?#]*)(\?[^#]*)?(#.*)?$`)
	// urlLiteral matches a percent escape, or a character that must be escaped in a URL.
	urlLiteral = regexp.MustCompile(`%[0-9A-Fa-f]{2}|[^\w.~!$&'()*+,;=:@/?-]`)
)

// A Template is a request with placeholders. Once the manifest is read it never changes.
type Template struct {
	Name, Method      string
	Headers, Form     []Field
	Body              Value // nil if the request has no JSON body.
	Write             bool
	IdempotencyHeader string
	IdempotencyWindow time.Duration // How long the service remembers a key; 0 without the header.
	Approval          bool
	Line              int

	Params, Secrets []string // The names in its placeholders.

	origin *url.URL
	path   []Text // One element for each path segment.
	query  Text
}

// A Field is a header, or a field of a form.
type Field struct {
	Name  string
	Value Text
}

// A Text is a sequence of literals and placeholders.
type Text []part

// A part is one element of a Text. Exactly one of its fields is set.
type part struct{ literal, param, secret string }

// A Value is a JSON value split into pieces, each of which is either literal JSON or the content of a string.
type Value []Piece

// A Piece is one element of a [Value]: a string with the content Text or, if Text is nil, the literal JSON.
type Piece struct {
	JSON string
	Text Text
}

// HasPlaceholder reports whether text contains any placeholder syntax.
func HasPlaceholder(text string) bool { return placeholder.MatchString(text) }

// ParseText parses source, and adds the names of its placeholders to t.Params and t.Secrets.
func (t *Template) ParseText(source string) (Text, error) {
	text, done := Text{}, 0
	literal := func(s string) {
		if s != "" {
			text = append(text, part{literal: s})
		}
	}
	for _, at := range placeholder.FindAllStringIndex(source, -1) {
		literal(source[done:at[0]])
		done = at[1]
		name := source[at[0]+1 : at[1]-1]
		secret, isSecret := strings.CutPrefix(name, secretPrefix)
		switch {
		case name[0] == '{':
			literal(name)
		case isSecret && secrets.Name.MatchString(secret):
			text = append(text, part{secret: secret})
			t.Secrets = appendUnique(t.Secrets, secret)
		case strings.ContainsAny(name, ".:"):
			return nil, errors.New(
				"it has a placeholder that is not quite {secret.NAME}, with letters, digits and _ as NAME")
		default:
			text = append(text, part{param: name})
			t.Params = appendUnique(t.Params, name)
		}
	}
	literal(source[done:])
	return text, nil
}

func appendUnique(names []string, name string) []string {
	if slices.Contains(names, name) {
		return names
	}
	return append(names, name)
}

// SetURL reads the template's URL.
func (t *Template) SetURL(source string) error {
	parts := urlParts.FindStringSubmatch(source)
	if parts == nil {
		return errors.New("it does not start with http:// or https:// and a host, written out")
	}
	origin, err := url.Parse(parts[1])
	switch {
	case strings.ContainsAny(parts[1], "{}"):
		return errors.New("it has a placeholder in its scheme, host or port")
	case err != nil || origin.Scheme != "http" && origin.Scheme != "https" || origin.Hostname() == "":
		return errors.New("it does not start with http:// or https:// and a host")
	case origin.User != nil:
		return errors.New("it has a user or a password, which belong in an Authorization header")
	case parts[4] != "":
		return errors.New("it has a # and a fragment, which no server would get")
	}
	t.origin = origin
	for _, segment := range strings.Split(parts[2], "/")[1:] {
		text, err := t.parseInURL(segment)
		if err != nil {
			return err
		}
		t.path = append(t.path, text)
	}
	t.query, err = t.parseInURL(parts[3])
	return err
}

// parseInURL is like ParseText, but also escapes the characters in literals that a URL cannot contain. Otherwise
// net/url would re-encode the whole path, and turn a parameter's %2F into /.
func (t *Template) parseInURL(source string) (Text, error) {
	text, err := t.ParseText(source)
	for i := range text {
		text[i].literal = urlLiteral.ReplaceAllStringFunc(text[i].literal, func(match string) string {
			if len(match) == 3 && match[0] == '%' {
				return match
			}
			return escapeInURL(match)
		})
	}
	return text, err
}

func escapeInURL(value string) string { return strings.ReplaceAll(url.QueryEscape(value), "+", "%20") }

// CheckCleartext refuses a secret that would travel over plain http to a host that is not in allow.
func (t *Template) CheckCleartext(allow []string) error {
	if len(t.Secrets) == 0 || t.origin == nil || t.origin.Scheme == "https" {
		return nil
	}
	port := t.origin.Port()
	if port == "" {
		port = "80"
	}
	address := strings.ToLower(net.JoinHostPort(t.origin.Hostname(), port))
	if !slices.Contains(allow, address) {
		return fmt.Errorf("the template %q would send %s over plain http; "+
			"use https, or add %q to allow under [fetch] in plugin.toml", t.Name, t.Secrets[0], address)
	}
	return nil
}
