// Package web is the host's HTTP side: the door, what stands behind it, and the admin API.
package web

import (
	"bytes"
	"encoding/json"
	"net/http"
	"strconv"

	"github.com/tierhost/tierhost/host-sdk/internal/base/errcode"
	"github.com/tierhost/tierhost/plugin"
)

// An endpoint is a handler that leaves its failures to be written for it.
type endpoint func(http.ResponseWriter, *http.Request) error

func (e endpoint) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if err := e(w, r); err != nil {
		writeError(w, err)
	}
}

func writeError(w http.ResponseWriter, err error) {
	coded := plugin.AsError(errcode.Add(err))
	if coded.Code == plugin.CodeUnauthorized {
		w.Header().Set("WWW-Authenticate", "Bearer")
	}
	_ = writeJSON(w, coded.Code.Status(), map[string]any{"error": coded}) // Two strings always encode.
}

func writeJSON(w http.ResponseWriter, status int, value any) error {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false) // Users' values read as they wrote them. The answer is never taken for a page.
	err := encoder.Encode(value)
	if err == nil {
		writeBody(w, status, bytes.TrimSpace(text.Bytes()))
	}
	return err
}

// writeBody sends JSON. A failure means that the caller has gone, and cannot be told.
func writeBody(w http.ResponseWriter, status int, text []byte) {
	header := w.Header()
	header.Set("Content-Type", "application/json")
	header.Set("Content-Length", strconv.Itoa(len(text)))
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("Cache-Control", "no-store")
	w.WriteHeader(status)
	_, _ = w.Write(text)
}

func notFound(_ http.ResponseWriter, r *http.Request) error {
	return plugin.Errorf(plugin.CodeNotFound, "there is nothing at %.200q", r.URL.Path)
}

func wrongMethod(w http.ResponseWriter, r *http.Request, allowed string) error {
	w.Header().Set("Allow", allowed)
	return plugin.Errorf(plugin.CodeMethodNotAllowed, "%.20s is not allowed here; use %s", r.Method, allowed)
}
