package egress

import (
	"cmp"
	"html"
	"mime"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/tierhost/tierhost/host-sdk/internal/base/errcode"
	"github.com/tierhost/tierhost/host-sdk/internal/secret"
	"github.com/tierhost/tierhost/plugin"
	"github.com/tierhost/tierhost/records/canon"
)

// maxRequestBytes bounds a request's URL, headers and body together.
const maxRequestBytes = 1 << 20

const formType = "application/x-www-form-urlencoded"

// A filler substitutes values for placeholders in a single pass, so that a value is never mistaken for a placeholder.
type filler struct {
	params  []byte
	secrets map[string]string // If nil, markers are written in place of secrets.
	// expandsFields makes a form's own fields take objects and lists as nested ones do. Without a connection they are JSON.
	expandsFields bool
	size          int
	err           error
}

func (r *Request) fill(secrets map[string]string) (Message, error) {
	f := &filler{params: r.Arguments, secrets: secrets, expandsFields: r.Connection != nil}
	m := Message{Method: r.Method, URL: r.origin.String(), Headers: map[string]string{}}
	for _, segment := range r.path {
		m.URL += "/" + f.segment(segment)
	}
	separator := "?"
	for _, pair := range r.query {
		if !f.omits(pair) {
			m.URL, separator = m.URL+separator+f.text(pair, verbatim, escapeInURL), "&"
		}
	}
	for _, header := range r.Headers {
		if !f.omits(header.Value) {
			m.Headers[header.Name] = f.header(header)
		}
	}
	contentType, isSet := m.Headers["Content-Type"]
	switch {
	case r.Form != nil:
		m.Body, contentType = strings.Join(f.form("", *r.Form), "&"), formType
	case r.Body != nil && !f.omitsValue(*r.Body):
		m.Body, contentType = f.body(*r.Body, contentType), "application/json"
	}
	if !isSet && contentType != "" {
		m.Headers["Content-Type"] = contentType
	}
	return m, f.err
}

func verbatim(text string) string { return text }

func escapeInJSON(text string) string {
	quoted := canon.AppendString(nil, text)
	return string(quoted[1 : len(quoted)-1])
}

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

// omits reports whether a text has an optional parameter that is absent or null.
func (f *filler) omits(text Text) bool {
	return slices.ContainsFunc(text, func(p part) bool { return p.optional && canon.IsNull(canon.Member(f.params, p.param)) })
}

// omitsValue is like omits for a value of a JSON body, where a parameter can be null.
func (f *filler) omitsValue(value Value) bool {
	if value.Text.isParam() {
		return canon.Member(f.params, value.Text[0].param) == nil
	}
	return f.omits(value.Text)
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

func (f *filler) header(header Field) string {
	value := f.text(header.Value, verbatim, verbatim)
	if strings.ContainsFunc(value, unicode.IsControl) {
		f.fail(errcode.BadRequest("the header %s would hold a line break or another control character; "+
			"remove it from %s", header.Name, header.Value.names()))
	}
	return value
}

// body writes a value as JSON, unless it is a string and the template has set another type.
func (f *filler) body(value Value, contentType string) string {
	mediaType, _, _ := mime.ParseMediaType(contentType)
	isJSON := mediaType == "" || strings.HasSuffix(mediaType, "/json") || strings.HasSuffix(mediaType, "+json")
	escape := verbatim
	switch {
	case isJSON || value.Kind != '"':
		return f.json(value)
	case value.Text.isParam(): // The op has written the whole document.
	case strings.HasSuffix(mediaType, "xml") || mediaType == "text/html":
		escape = html.EscapeString
	case strings.Contains(mediaType, "json"):
		escape = escapeInJSON
	case mediaType == formType:
		escape = url.QueryEscape
	}
	return f.text(value.Text, verbatim, escape)
}

func (f *filler) json(value Value) string {
	var items []string
	for _, item := range value.Items {
		if f.omitsValue(item) {
			continue
		}
		text := f.json(item)
		if value.Kind == '{' {
			text = `"` + escapeInJSON(item.Key) + `":` + text
		}
		items = append(items, text)
	}
	switch {
	case value.Kind == '{':
		return "{" + strings.Join(items, ",") + "}"
	case value.Kind == '[':
		return "[" + strings.Join(items, ",") + "]"
	case value.Text.isParam():
		return f.count(string(canon.Member(f.params, value.Text[0].param)))
	}
	return cmp.Or(value.JSON, `"`+f.text(value.Text, escapeInJSON, escapeInJSON)+`"`)
}

// form returns a value's fields. Those of a nested one are named a[b] or a[0].
func (f *filler) form(name string, value Value) (fields []string) {
	switch {
	case f.omits(value.Text):
		return nil
	case value.Text.isParam() && (f.expandsFields || strings.Contains(name, "[")):
		if param := canon.Member(f.params, value.Text[0].param); param[0] == '{' || param[0] == '[' {
			f.count(string(param))
			return f.form(name, valueOf(param))
		}
	}
	if value.Kind == '"' {
		return []string{f.count(name) + "=" + f.text(value.Text, url.QueryEscape, url.QueryEscape)}
	}
	index := 0
	for _, item := range value.Items {
		key := url.QueryEscape(item.Key)
		if value.Kind == '[' {
			key = strconv.Itoa(index)
		}
		if name != "" {
			key = name + "[" + key + "]"
		}
		if given := f.form(key, item); len(given) > 0 && f.err == nil {
			fields, index = append(fields, given...), index+1
		}
	}
	return fields
}

// valueOf returns a parameter as the value of a form, which has only texts. A null within it is left out.
func valueOf(param []byte) Value {
	value := Value{Kind: param[0]}
	switch text, isText := canon.String(param); {
	case value.Kind == '{':
		for key, member := range canon.Members(param) {
			item := valueOf(member)
			item.Key = string(key)
			value.Items = append(value.Items, item)
		}
	case value.Kind == '[':
		for element := range canon.Elements(param) {
			value.Items = append(value.Items, valueOf(element))
		}
	case isText:
		value.Text = Text{{literal: text}}
	case !canon.IsNull(param):
		value.Kind, value.Text = '"', Text{{literal: string(param)}}
	}
	return value
}
