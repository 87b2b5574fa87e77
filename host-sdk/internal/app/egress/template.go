// Package egress holds the connections and the request templates of an app's manifest. It decides which connection
// covers a URL, and fills templates with parameters and secrets. Package capability/web sends the requests.
package egress

import (
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"
)

var (
	// urlParts finds the origin, the path, the query and the fragment.
	urlParts = regexp.MustCompile(`(?s)^([^:/?#]*://[^/?#]*)((?:\{[\w-]+\?\}|[^?#])*)(\?[^#]*)?(#.*)?$`)
	// urlLiteral matches a percent escape, or a character that must be escaped in a URL.
	urlLiteral    = regexp.MustCompile(`%[0-9A-Fa-f]{2}|[^\w.~!$&'()*+,;=:@/?-]`)
	unsafeInQuery = regexp.MustCompile(`[^!-~]`)
	hiddenParent  = regexp.MustCompile(`(^|[/\\])\.\.($|[/\\;\x00])`)
)

// A Template is a request with placeholders. Once the manifest is read it never changes.
type Template struct {
	Name, Description string
	Connection        *Connection // nil for none.
	Method            string
	Headers           []Field
	Body, Form        *Value // At most one is set.
	Write             bool
	WriteRules
	Input, Output Schema
	Sample        *Answer // nil for none.
	Line          int

	Params, Secrets []string // The names in its placeholders.
	Required        []string // The parameters that cannot be left out.

	origin *url.URL
	path   []Text // One element for each path segment.
	query  []Text // One element for each pair.
}

// A Schema validates a JSON value, which its error refers to as name.
type Schema interface {
	Source() []byte
	Check(name string, value []byte) error
}

// A Field is a header.
type Field struct {
	Name  string
	Value Text
}

// A Value is a JSON value whose strings may have placeholders.
type Value struct {
	Key   string  // Its name, if it is a member of an object.
	Kind  byte    // One of " { [ for a string, an object or an array, and otherwise 0.
	Text  Text    // Of a string.
	Items []Value // Of an object or an array.
	JSON  string  // Of any other value.
}

// SetURL reads the template's URL. With a connection, it is relative to that one's.
func (t *Template) SetURL(source string) error {
	if t.Connection != nil {
		if urlParts.MatchString(source) {
			return errors.New("it is a whole URL, and with a connection it must be a path below that one's")
		}
		if source != "" && source[0] != '/' && source[0] != '?' {
			source = "/" + source
		}
		source = t.Connection.URL() + source
	}
	parts := urlParts.FindStringSubmatch(source)
	if parts == nil {
		return errors.New("it does not start with http:// or https:// and a host, written out")
	}
	origin, err := url.Parse(parts[1])
	switch {
	case strings.ContainsAny(parts[1], "{}"):
		return errors.New("it has a placeholder in its scheme, host or port")
	case err != nil || defaultPorts[origin.Scheme] == "" || origin.Hostname() == "":
		return errNotWebURL
	case origin.User != nil:
		return errors.New("it has a user or a password, which belong in an Authorization header")
	case parts[4] != "":
		return errors.New("it has a # and a fragment, which no server would get")
	}
	t.origin = origin
	if t.path, err = t.parseInURL(parts[2], "/"); err != nil {
		return err
	}
	switch {
	case slices.ContainsFunc(slices.Concat(t.path...), func(p part) bool { return p.optional }):
		return errors.New("it has an optional parameter in its path, where nothing can be left out")
	case t.Connection != nil && !t.Connection.Base.covers(t.Address()):
		return errors.New("it leads out of its connection")
	}
	t.query, err = t.parseInURL(parts[3], "&")
	return err
}

// Address returns the template's origin and path, with {name} for each placeholder.
func (t *Template) Address() Address {
	if t.origin == nil {
		return Address{}
	}
	text := t.origin.String()
	for _, segment := range t.path {
		text += "/"
		for _, p := range segment {
			text += p.literal + Text{p}.names()
		}
	}
	address, _ := ParseAddress(text) // SetURL has checked the origin.
	return address
}

// parseInURL splits a path or a query, less its first character, and parses each piece.
func (t *Template) parseInURL(source, separator string) (pieces []Text, err error) {
	if source == "" {
		return nil, nil
	}
	for piece := range strings.SplitSeq(source[1:], separator) {
		text, err := t.ParseText(piece)
		if err != nil {
			return nil, err
		}
		for i := range text {
			text[i].literal = escapeLiteral(text[i].literal)
		}
		pieces = append(pieces, text)
	}
	return pieces, nil
}

// escapeLiteral escapes the characters that a URL cannot contain. Otherwise net/url would re-encode the whole path,
// and turn %2F into /.
func escapeLiteral(text string) string {
	return urlLiteral.ReplaceAllStringFunc(text, func(match string) string {
		if len(match) == 3 && match[0] == '%' {
			return match
		}
		return escapeInURL(match)
	})
}

func escapeInURL(value string) string { return strings.ReplaceAll(url.QueryEscape(value), "+", "%20") }

// CheckCleartext refuses a secret of the template that would travel over plain http to a host that is not in allow.
func (t *Template) CheckCleartext(allow []string) error {
	if len(t.Secrets) == 0 {
		return nil
	}
	return t.Address().checkCleartext(allow, fmt.Sprintf("the template %q", t.Name), t.Secrets[0])
}
