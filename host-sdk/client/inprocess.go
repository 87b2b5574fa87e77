package client

import (
	"context"
	"net"
	"net/http"
)

// InProcess returns a client that sends its requests to an admin handler in this process, without a socket.
//
// Each request is served by net/http over an in-memory pipe. So streaming, deadlines, cancellation and aborted
// answers work exactly as they do over a network.
func InProcess(handler http.Handler, token string) *Client {
	c := New(Config{URL: "http://localhost", Token: token, Name: "the host in this process"})
	server := &http.Server{Handler: handler}
	c.transport.DialContext = func(context.Context, string, string) (net.Conn, error) {
		clientEnd, serverEnd := net.Pipe()
		// Serve starts a goroutine for the connection, and returns at once when the second Accept fails.
		_ = server.Serve(&singleListener{conn: serverEnd})
		return clientEnd, nil
	}
	return c
}

// A singleListener accepts one connection that is already open.
type singleListener struct {
	conn     net.Conn
	accepted bool
}

func (l *singleListener) Accept() (net.Conn, error) {
	if l.accepted {
		return nil, net.ErrClosed
	}
	l.accepted = true
	return l.conn, nil
}

func (l *singleListener) Close() error   { return nil }
func (l *singleListener) Addr() net.Addr { return l.conn.LocalAddr() }
