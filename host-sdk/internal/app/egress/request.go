package egress

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/tierhost/tierhost/host-sdk/internal/base/clip"
	"github.com/tierhost/tierhost/host-sdk/internal/base/errcode"
	"github.com/tierhost/tierhost/host-sdk/internal/base/userfile"
	"github.com/tierhost/tierhost/plugin"
	"github.com/tierhost/tierhost/records/canon"
)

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
	for _, name := range t.Required {
		if canon.Member(params, name) == nil {
			return nil, errcode.BadRequest("the template %q needs the parameter %q", t.Name, name)
		}
	}
	if t.Input != nil {
		if err := t.Input.Check("params", params); err != nil {
			return nil, errcode.BadRequest("the input_schema of the template %q refuses %v", t.Name, err)
		}
	}
	r := &Request{Template: t, Arguments: params}
	var err error
	if r.Shown, err = r.fill(nil); err != nil || t.Connection == nil {
		return r, err
	}
	if address, _ := ParseAddress(r.Shown.URL); !t.Connection.Base.covers(address) {
		return nil, errcode.BadRequest(`a parameter of the template %q puts ".." in its path; give another value`, t.Name)
	}
	r.Shown = t.Connection.Mark(r.Shown)
	return r, nil
}

// WithSecrets returns the request as it is sent, but for the credential of its connection.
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

// CheckAnswer applies the template's output schema to the body of a 2xx answer.
func (t *Template) CheckAnswer(answer Answer) error {
	if t.Output == nil || answer.Status/100 != 2 {
		return nil
	}
	body := []byte(answer.Body)
	if !json.Valid(body) {
		body = canon.AppendString(nil, answer.Body)
	}
	if err := t.Output.Check("body", body); err != nil {
		return plugin.Errorf(plugin.CodeUpstreamFailed,
			"the service answered %d, but the output_schema of the template %q refuses %v", answer.Status, t.Name, err)
	}
	return nil
}
