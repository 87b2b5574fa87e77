// Package httpx holds what the door and the admin API share: writing responses, reading bodies, and checking who
// is calling.
package httpx

import (
	"bytes"
	"encoding/json"
	"net/http"
	"strconv"

	"github.com/tierhost/tierhost/host-sdk/api"
	"github.com/tierhost/tierhost/plugin"
)

// An Endpoint is a handler that returns its error instead of writing it.
type Endpoint func(http.ResponseWriter, *http.Request) error

func (e Endpoint) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if err := e(w, r); err != nil {
		WriteError(w, err)
	}
}

// WriteError sends an error as JSON, with the status of its code.
func WriteError(w http.ResponseWriter, err error) {
	coded := plugin.AsError(err)
	if coded.HTTPStatus() == http.StatusUnauthorized {
		w.Header().Set("WWW-Authenticate", "Bearer")
	}
	WriteEncoded(w, coded.HTTPStatus(), EncodeError(coded))
}

// EncodeError returns the body of an HTTP error.
func EncodeError(err *plugin.Error) []byte {
	shown := &plugin.Error{Code: err.Code, Message: err.Message, Data: err.Data}
	text, _ := encode(api.Failure{Error: shown}) // Strings and checked JSON always encode.
	return text
}

func encode(value any) ([]byte, error) {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false) // Users' values stay as they were written. Browsers never treat the answer as a page.
	err := encoder.Encode(value)
	return bytes.TrimSpace(text.Bytes()), err
}

// WriteJSON sends a value as JSON. If the value cannot be encoded, it sends nothing and returns the error.
func WriteJSON(w http.ResponseWriter, status int, value any) error {
	text, err := encode(value)
	if err == nil {
		WriteEncoded(w, status, text)
	}
	return err
}

// WriteEncoded sends text that is already JSON.
func WriteEncoded(w http.ResponseWriter, status int, text []byte) {
	header := w.Header()
	header.Set("Content-Type", "application/json")
	header.Set("Content-Length", strconv.Itoa(len(text)))
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("Cache-Control", "no-store")
	w.WriteHeader(status)
	_, _ = w.Write(text) // This fails only if the caller has gone.
}

// NotFound returns the error for a path at which there is nothing.
func NotFound(_ http.ResponseWriter, r *http.Request) error {
	return plugin.Errorf(plugin.CodeNotFound, "there is nothing at %.200q", r.URL.Path)
}

// WrongMethod sets the Allow header, and returns the error for a method that is not in it.
func WrongMethod(w http.ResponseWriter, r *http.Request, allowed string) error {
	w.Header().Set("Allow", allowed)
	return plugin.Errorf(plugin.CodeMethodNotAllowed, "%.20s is not allowed here; use %s", r.Method, allowed)
}
