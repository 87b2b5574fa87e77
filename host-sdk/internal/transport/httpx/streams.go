package httpx

import (
	"context"
	"net/http"
)

type streamKey struct{}

// OnStream returns a request for which [BeginStream] calls began.
func OnStream(r *http.Request, began func()) *http.Request {
	return r.WithContext(context.WithValue(r.Context(), streamKey{}, began))
}

// BeginStream says that a request only follows changes from now on. Its reader reconnects if the app is closed.
func BeginStream(r *http.Request) {
	if began, ok := r.Context().Value(streamKey{}).(func()); ok {
		began()
	}
}
