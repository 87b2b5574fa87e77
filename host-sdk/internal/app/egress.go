package app

import (
	"cmp"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"
	"unicode"

	"golang.org/x/net/http/httpguts"

	"github.com/tierhost/tierhost/host-sdk/internal/app/config"
	"github.com/tierhost/tierhost/host-sdk/internal/app/egress"
	"github.com/tierhost/tierhost/host-sdk/internal/base/duration"
	"github.com/tierhost/tierhost/host-sdk/internal/parity"
	"github.com/tierhost/tierhost/plugin"
	"github.com/tierhost/tierhost/records/canon"
)

// defaultIdempotencyWindow is how long Stripe keeps a key, which many other services have followed.
const defaultIdempotencyWindow = 24 * time.Hour

var (
	methods = []string{"GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"}
	// Only the host may set hostHeaders. With them a template could reach another site,
	// or get a response in which secrets cannot be masked.
	hostHeaders = []string{
		"Host", "Connection", "Content-Length", "Transfer-Encoding", "Accept-Encoding",
		"Upgrade", "Te", "Trailer", "Expect",
	}
)

func (m *Manifest) readEgress(section node) {
	templates := section.fields("templates")["templates"]
	for _, declared := range templates.elements() {
		if declared.is("{", "an object") {
			m.readTemplate(declared)
		}
	}
	if len(m.Templates) > 0 {
		m.uses(parity.Egress, templates)
	}
}

func (m *Manifest) readTemplate(declared node) {
	fields := declared.fields("name", "method", "url", "headers", "body", "form",
		"safety", "idempotency_header", "idempotency_window", "approval")
	name := require(fields, "name", `"notify"`)
	address := require(fields, "url", `"https://api.example.com/items/{id}"`)
	t := &egress.Template{
		Name: name.string(), Line: address.line(),
		Method: fields["method"].oneOf(methods...), Approval: fields["approval"].bool(),
	}
	if name.isString() {
		checkName(name, t.Name)
	}
	if m.Templates[t.Name] != nil {
		name.fail(fmt.Sprintf("two templates are named %q", t.Name), "rename one")
	}
	if address.is(`"`, "a string") {
		if err := t.SetURL(address.string()); err != nil {
			address.fail(fmt.Sprintf("%s is refused: %v", address.path, err),
				`give a URL such as "https://api.example.com/items/{id}?lang={lang}"`)
		}
	}
	onlyReads := t.Method == http.MethodGet || t.Method == http.MethodHead
	t.Write = !onlyReads
	if fields["safety"].value != nil {
		t.Write = fields["safety"].oneOf("write", "read") == "write"
	}
	readHeaders(t, fields["headers"], fields["idempotency_header"])
	readIdempotencyWindow(t, fields["idempotency_window"])

	body, form := fields["body"], fields["form"]
	switch {
	case body.value != nil && form.value != nil:
		form.fail(declared.path+" has both body and form", "remove one")
	case onlyReads && (body.value != nil || form.value != nil):
		fields["method"].fail(fmt.Sprintf("a %s request has no body", t.Method),
			`set "method": "POST", or put the values in the URL`)
	case body.value != nil:
		t.Body = readValue(t, body, nil)
	case form.is("{", "an object"):
		t.Form = []egress.Field{}
		for _, field := range form.members() {
			t.Form = append(t.Form, egress.Field{Name: literalKey(field), Value: readText(t, field)})
		}
	}
	m.Templates[t.Name] = t
	for _, secret := range t.Secrets {
		m.Secrets[secret] = cmp.Or(m.Secrets[secret], declared.line())
	}
}

func readHeaders(t *egress.Template, headers, idempotency node) {
	taken := slices.Clone(hostHeaders)
	claim := func(at node, name string) string {
		canonical := http.CanonicalHeaderKey(name)
		if !httpguts.ValidHeaderFieldName(name) {
			at.fail(fmt.Sprintf("%.70q cannot name a header", name), "use letters, digits and -, with no placeholder")
		} else if slices.Contains(taken, canonical) {
			at.fail(fmt.Sprintf("the header %s is set already, by the host or by this template", name), "remove it")
		}
		taken = append(taken, canonical)
		return canonical
	}
	if idempotency.is(`"`, "a header's name") {
		t.IdempotencyHeader = claim(idempotency, idempotency.string())
	}
	for _, header := range headers.members() {
		if header.isString() && strings.ContainsFunc(header.string(), unicode.IsControl) {
			header.fail(header.path+" holds a control character", "remove it")
		}
		t.Headers = append(t.Headers, egress.Field{Name: claim(header, header.name), Value: readText(t, header)})
	}
}

func readIdempotencyWindow(t *egress.Template, window node) {
	switch {
	case window.value == nil && t.IdempotencyHeader != "":
		t.IdempotencyWindow = defaultIdempotencyWindow
	case window.value == nil:
	case t.IdempotencyHeader == "":
		window.fail(window.path+" has no effect without idempotency_header",
			`add "idempotency_header": "Idempotency-Key", if the service takes one`)
	default:
		var ok bool
		if t.IdempotencyWindow, ok = duration.Parse(window.json()); !ok {
			window.fail(window.path+" is not a duration", duration.Remedy)
		}
	}
}

// readText also accepts a number or a boolean, as the text that it is written with.
func readText(t *egress.Template, n node) egress.Text {
	if n.value == nil {
		n.fail(n.path+" is null", "give a string")
	}
	if !n.is(`"0tf`, "a string") {
		return nil
	}
	source := string(n.json())
	if n.isString() {
		source = n.string()
	}
	text, err := t.ParseText(source)
	if err != nil {
		n.fail(fmt.Sprintf("%s is refused: %v", n.path, err), "correct it")
	}
	return text
}

func literalKey(member node) string {
	if egress.HasPlaceholder(member.name) {
		member.fail(fmt.Sprintf("the key %.70q has a placeholder", member.name),
			"write it out, or make the whole object one parameter")
	}
	return member.name
}

// readValue appends the pieces of a JSON value, in the order that they are written.
func readValue(t *egress.Template, n node, value egress.Value) egress.Value {
	literal := func(text string) { value = append(value, egress.Piece{JSON: text}) }
	list := func(opening string, items []node, closing string, before func(node) string) {
		literal(opening)
		for i, item := range items {
			literal(strings.Repeat(",", min(i, 1)) + before(item))
			value = readValue(t, item, value)
		}
		literal(closing)
	}
	switch {
	case n.value == nil:
		literal("null")
	case n.isString():
		value = append(value, egress.Piece{Text: readText(t, n)})
	case n.value.Kind() == '{':
		list("{", n.members(), "}", func(member node) string {
			return string(canon.AppendString(nil, literalKey(member))) + ":"
		})
	case n.value.Kind() == '[':
		list("[", n.elements(), "]", func(node) string { return "" })
	default:
		literal(string(n.json()))
	}
	return value
}

// cleartextProblems reports templates that use unencrypted HTTP where the settings do not allow it.
func (m *Manifest) cleartextProblems(settings *config.Settings) (problems []plugin.Problem) {
	for _, name := range slices.Sorted(maps.Keys(m.Templates)) {
		if err := m.Templates[name].CheckCleartext(settings.Fetch.Allow); err != nil {
			text, fix, _ := strings.Cut(err.Error(), "; ")
			problems = append(problems, plugin.Problem{
				File: ManifestName, Line: m.Templates[name].Line, Text: text, Fix: fix,
			})
		}
	}
	return problems
}

// UnsetSecrets returns a problem for each secret that the manifest uses and that is not in set.
func (m *Manifest) UnsetSecrets(set []string) (problems []plugin.Problem) {
	for _, name := range slices.Sorted(maps.Keys(m.Secrets)) {
		if !slices.Contains(set, name) {
			problems = append(problems, plugin.Problem{
				File: ManifestName, Line: m.Secrets[name],
				Text: "the secret " + name + " is not set", Fix: "run `tierhost secrets set " + name + "`",
			})
		}
	}
	return problems
}
