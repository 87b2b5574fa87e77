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

	"github.com/tierhost/tierhost/records/secrets"
)

const secretPrefix = "secret."

var (
	// placeholder also matches {{name}}, which stands for the text {name}, and near misses of {secret.NAME}.
	placeholder = regexp.MustCompile(`\{\{[A-Za-z_][\w.-]*\}\}|\{ *(?i:secrets?)[.:][^{}]*\}|\{[A-Za-z_][\w-]*\}`)
	urlParts    = regexp.MustCompile(`^([^:/?#]*://[^/?#]*)([^?#]*)(\?[^#]*)?(#.*)?$`)
	// urlLiteral matches an escape, or a character that cannot stand in a URL as it is.
	urlLiteral = regexp.MustCompile(`%[0-9A-Fa-f]{2}|[^\w.~!$&'()*+,;=:@/?-]`)
)

// A Template is a request with placeholders. Once the manifest is read it never changes.
type Template struct {
	Name, Method      string
	Headers, Form     []Field
	Body              Value // nil for none.
	Write             bool
	IdempotencyHeader string
	Approval          bool
	Line              int

	Params, Secrets []string // The names in its placeholders.

	origin *url.URL
	path   []Text // By segment.
	query  Text
}

// A Field is a header, or a field of a form.
type Field struct {
	Name  string
	Value Text
}

// A Text is a run of literals and placeholders.
type Text []part

// A part has just one of its fields.
type part struct{ literal, param, secret string }

// A Value is JSON in pieces, each of which is a literal or the content of a string.
type Value []Piece

// A Piece of a [Value] is the string Text, or if that is nil the literal JSON.
type Piece struct {
	JSON string
	Text Text
}

// HasPlaceholder reports whether text would be more than a literal.
func HasPlaceholder(text string) bool { return placeholder.MatchString(text) }

// ParseText reads a text, and adds the names in it to the template's.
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
		switch secret, isSecret := strings.CutPrefix(name, secretPrefix); {
		case name[0] == '{':
			literal(name)
		case isSecret && secrets.Name.MatchString(secret):
			text, t.Secrets = append(text, part{secret: secret}), including(t.Secrets, secret)
		case strings.ContainsAny(name, ".:"):
			return nil, errors.New("it has a placeholder that is not quite {secret.NAME}, with letters, digits and _ as NAME")
		default:
			text, t.Params = append(text, part{param: name}), including(t.Params, name)
		}
	}
	literal(source[done:])
	return text, nil
}

func including(names []string, name string) []string {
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

// parseInURL escapes what literals must not hold. Go would otherwise escape the whole path anew, and turn a parameter's %2F into /.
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
	if address := strings.ToLower(net.JoinHostPort(t.origin.Hostname(), port)); !slices.Contains(allow, address) {
		return fmt.Errorf("the template %q would send %s over plain http; use https, or add %q to allow under [fetch] in plugin.toml", t.Name, t.Secrets[0], address)
	}
	return nil
}
