package admin

import (
	"encoding/json"
	"net/http"
	"strconv"

	"github.com/tierhost/tierhost/host-sdk/internal/base/jsonobject"
	"github.com/tierhost/tierhost/host-sdk/internal/transport/httpx"
)

// A request is an HTTP request that has passed the guards.
type request struct {
	*http.Request
	w    http.ResponseWriter
	body httpx.Body // Set by decode, and released when the endpoint returns.
}

// An endpoint writes its own answer, or returns an error to be written.
type endpoint func(*request) error

func (a *admin) handler(serve endpoint) http.Handler {
	return httpx.Endpoint(func(w http.ResponseWriter, r *http.Request) error {
		request := &request{Request: r, w: w}
		defer func() { request.body.Release() }()
		return serve(request)
	})
}

// ok makes an endpoint that answers 200 with the handler's value as JSON.
func ok(handle func(*request) (any, error)) endpoint { return withStatus(http.StatusOK, handle) }

func withStatus(status int, handle func(*request) (any, error)) endpoint {
	return func(r *request) error {
		answer, err := handle(r)
		if err != nil {
			return err
		}
		return httpx.WriteJSON(r.w, status, answer)
	}
}

// empty is the answer of an operation that has nothing to report.
var empty = struct{}{}

func (r *request) query(name string) string { return r.URL.Query().Get(name) }

// limit returns the query's limit, or nil if it has none.
func (r *request) limit() *int {
	text := r.query("limit")
	if text == "" {
		return nil
	}
	limit, _ := strconv.Atoi(text) // On an error it is out of range, and the service's message gives the range.
	return &limit
}

// A field is one member of a JSON body, and a function that stores it.
type field struct {
	name  string
	store func(jsonobject.Object) error
}

func stringField(name string, target *string) field {
	return field{name, func(body jsonobject.Object) (err error) {
		*target, err = body.String(name)
		return err
	}}
}

func integerField(name string, target **int64) field {
	return field{name, func(body jsonobject.Object) (err error) {
		*target, err = body.Integer(name)
		return err
	}}
}

func valueField(name string, target *json.RawMessage) field {
	return field{name, func(body jsonobject.Object) error {
		*target = body.Value(name)
		return nil
	}}
}

// withError replaces the usual error for a member of the wrong type.
func (f field) withError(err error) field {
	return field{f.name, func(body jsonobject.Object) error {
		if f.store(body) != nil {
			return err
		}
		return nil
	}}
}

// decode reads a JSON body that has no members but the given fields. An empty body is treated as {}.
func (a *admin) decode(r *request, fields ...field) (err error) {
	if r.ContentLength != 0 {
		names := make([]string, len(fields))
		for i, field := range fields {
			names[i] = field.name
		}
		r.body, err = a.bodies.ReadObject(r.w, r.Request, a.service.Limits(), names...)
		if err != nil {
			return err
		}
	}
	for _, field := range fields {
		if err := field.store(r.body.Object()); err != nil {
			return err
		}
	}
	return nil
}
