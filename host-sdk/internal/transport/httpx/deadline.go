package httpx

import (
	"errors"
	"io"
	"net/http"
	"time"
)

// TransferTimeout bounds a caller that sends its request slowly, or does not read the answer.
const TransferTimeout = 30 * time.Second

// SetWriteTimeout limits the time that the following writes may take.
func SetWriteTimeout(w http.ResponseWriter, timeout time.Duration) {
	_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(timeout)) // An embedder's writer may have none.
}

func setReadDeadline(w http.ResponseWriter, deadline time.Time) {
	_ = http.NewResponseController(w).SetReadDeadline(deadline) // An embedder's writer may have none.
}

// A StreamWriter writes a response of any length, as long as each write finishes within the timeout.
type StreamWriter struct {
	Response http.ResponseWriter
	Timeout  time.Duration
	Started  bool // Whether anything has been written, after which the status cannot change.
}

func (s *StreamWriter) Write(p []byte) (int, error) {
	s.Started = true
	SetWriteTimeout(s.Response, s.Timeout)
	return s.Response.Write(p)
}

// StreamReader reads a request body of any length, as long as each read finishes within [TransferTimeout].
func StreamReader(w http.ResponseWriter, r *http.Request) io.Reader { return streamReader{w, r.Body} }

type streamReader struct {
	w    http.ResponseWriter
	body io.Reader
}

func (s streamReader) Read(p []byte) (int, error) {
	setReadDeadline(s.w, time.Now().Add(TransferTimeout))
	n, err := s.body.Read(p)
	if errors.Is(err, io.EOF) {
		setReadDeadline(s.w, time.Time{}) // Otherwise the deadline would cancel the request while it is being handled.
	}
	return n, err
}
