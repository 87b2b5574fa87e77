package egress

import (
	"crypto/sha256"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"unicode"

	"github.com/tierhost/tierhost/host-sdk/internal/base/clip"
	"github.com/tierhost/tierhost/host-sdk/internal/base/errcode"
	"github.com/tierhost/tierhost/host-sdk/internal/base/userfile"
	"github.com/tierhost/tierhost/host-sdk/internal/secret"
	"github.com/tierhost/tierhost/plugin"
	"github.com/tierhost/tierhost/records/canon"
)

// maxRequestBytes bounds a request's URL, headers and body together.
const maxRequestBytes = 1 << 20

const briefBytes = 4 << 10

// A Request is a template with an op's parameters. It holds no secret.
type Request struct {
	*Template
	Shown     Message // With a marker in place of each secret.
	Arguments []byte  // The parameters, as canonical JSON.
}

// A Message is a request with every placeholder filled.
type Message struct {
	Method  string            `json:"method"`
	URL     string            `json:"url"`
	Headers map[string]string `json:"headers"`
	Body    string            `json:"body"`
}

// Brief returns a copy in which a long URL, header or body is shortened to its start and end.
func (m Message) Brief() Message {
	brief := Message{m.Method, clip.Text(m.URL, briefBytes), map[string]string{}, clip.Text(m.Body, briefBytes)}
	for name, value := range m.Headers {
		brief.Headers[name] = clip.Text(value, briefBytes)
	}
	return brief
}

// Bind validates an op's parameters, which are canonical JSON, and returns the request that they describe.
func (t *Template) Bind(params []byte) (*Request, error) {
	if canon.IsNull(params) {
		params = []byte("{}")
	}
	if canon.KindOf(params) != canon.KindObject {
		return nil, errcode.BadRequest("the parameters must be an object, not %.50s", params)
	}
	for name := range canon.Members(params) {
		if !slices.Contains(t.Params, string(name)) {
			return nil, errcode.BadRequest("the template %q has no parameter %.50q; %s",
				t.Name, name, userfile.Suggest(string(name), t.Params))
		}
	}
	for _, name := range t.Params {
		if canon.Member(params, name) == nil {
			return nil, errcode.BadRequest("the template %q needs the parameter %q", t.Name, name)
		}
	}
	r := &Request{Template: t, Arguments: params}
	var err error
	r.Shown, err = r.fill(nil)
	return r, err
}

// WithSecrets returns the request as it is sent.
func (r *Request) WithSecrets(values map[string]string) (Message, error) {
	for _, name := range r.Secrets {
		if values[name] == "" {
			return Message{}, plugin.Errorf(plugin.CodeUnavailable,
				"the secret %s is not set; run `tierhost secrets set %[1]s`", name)
		}
	}
	return r.fill(values)
}

// Fingerprint returns a hash of the template's name and the parameters. It does not depend on the values of secrets.
func (r *Request) Fingerprint() string {
	return fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, "%q %s", r.Name, r.Arguments)))
}

// A filler substitutes values for placeholders in a single pass, so that a value is never mistaken for a placeholder.
type filler struct {
	params  []byte
	secrets map[string]string // If nil, markers are written in place of secrets.
	size    int
	err     error
}

func (r *Request) fill(secrets map[string]string) (Message, error) {
	f := &filler{params: r.Arguments, secrets: secrets}
	m := Message{Method: r.Method, URL: r.origin.String(), Headers: map[string]string{}}
	for _, segment := range r.path {
		m.URL += "/" + f.segment(segment)
	}
	m.URL += f.text(r.query, verbatim, escapeInURL)
	switch {
	case r.Body != nil:
		m.Headers["Content-Type"], m.Body = "application/json", f.json(r.Body)
	case r.Form != nil:
		fields := make([]string, len(r.Form))
		for i, field := range r.Form {
			fields[i] = url.QueryEscape(field.Name) + "=" + f.text(field.Value, url.QueryEscape, url.QueryEscape)
		}
		m.Headers["Content-Type"], m.Body = "application/x-www-form-urlencoded", strings.Join(fields, "&")
	}
	for _, header := range r.Headers {
		value := f.text(header.Value, verbatim, verbatim)
		m.Headers[header.Name] = value
		if strings.ContainsFunc(value, unicode.IsControl) {
			f.fail(errcode.BadRequest("the header %s would hold a line break or another control character; "+
				"remove it from %s", header.Name, header.Value.names()))
		}
	}
	return m, f.err
}

func verbatim(text string) string { return text }

func (f *filler) fail(err error) {
	if f.err == nil {
		f.err = err
	}
}

// count adds text to the request's size and returns it, or fails if the request is too large. Counting every use
// keeps a repeated parameter from growing the request past its limit.
func (f *filler) count(text string) string {
	f.size += len(text)
	if f.size > maxRequestBytes {
		f.fail(plugin.Errorf(plugin.CodePayloadTooLarge,
			"the request would be over %d bytes; send less", maxRequestBytes))
		return ""
	}
	return text
}

func (f *filler) text(text Text, escapeLiteral, escapeValue func(string) string) string {
	var out strings.Builder
	for _, p := range text {
		switch {
		case p.param != "":
			out.WriteString(f.count(escapeValue(f.paramText(p.param))))
		case p.secret == "":
			out.WriteString(escapeLiteral(p.literal))
		case f.secrets == nil:
			out.WriteString(secret.Marker(p.secret))
		default:
			out.WriteString(escapeValue(f.secrets[p.secret]))
		}
	}
	return out.String()
}

// paramText returns a string parameter without quotes, and any other value as JSON.
func (f *filler) paramText(name string) string {
	value := canon.Member(f.params, name)
	text, isText := canon.String(value)
	switch {
	case isText:
		return text
	case canon.IsNull(value):
		f.fail(errcode.BadRequest("the parameter %q is null, and the template puts it in a text; give it a value", name))
	case canon.KindOf(value) == canon.KindString:
		f.fail(errcode.BadRequest("the parameter %q holds a lone surrogate, which is not text", name))
	}
	return string(value)
}

func (f *filler) segment(text Text) string {
	filled := f.text(text, verbatim, escapeInURL)
	plain, _ := url.PathUnescape(filled)
	if text.names() != "" && (plain == "" || plain == "." || plain == "..") {
		f.fail(errcode.BadRequest(
			`%s would make a path segment empty, "." or "..", which leads elsewhere; give another value`, text.names()))
	}
	return filled
}

func (f *filler) json(value Value) string {
	escape := func(text string) string {
		quoted := canon.AppendString(nil, text)
		return string(quoted[1 : len(quoted)-1])
	}
	var out strings.Builder
	for _, piece := range value {
		switch {
		case piece.Text == nil:
			out.WriteString(piece.JSON)
		case len(piece.Text) == 1 && piece.Text[0].param != "":
			out.WriteString(f.count(string(canon.Member(f.params, piece.Text[0].param))))
		default:
			out.WriteString(`"` + f.text(piece.Text, escape, escape) + `"`)
		}
	}
	return out.String()
}

// names lists a text's placeholders.
func (t Text) names() string {
	var names []string
	for _, p := range t {
		if p.param != "" {
			names = append(names, "{"+p.param+"}")
		} else if p.secret != "" {
			names = append(names, "{"+secretPrefix+p.secret+"}")
		}
	}
	return strings.Join(names, " or ")
}
