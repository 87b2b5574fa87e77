package main

import (
	"context"
	"errors"
	"net"
	"net/http"
	"strconv"
	"syscall"
	"time"

	"github.com/hashicorp/go-hclog"
)

const (
	headerTimeout = 10 * time.Second
	idleTimeout   = 2 * time.Minute
	// answerGrace is how long the last answers have to reach their callers.
	answerGrace = 2 * time.Second
)

// A listener is one address that the host serves on.
type listener struct {
	sockets []net.Listener
	url     string
	remote  bool
	server  *http.Server
}

// listen binds address, which the flag of that name can change.
func listen(address, flag string, allowRemote bool) (*listener, error) {
	resolved, err := net.ResolveTCPAddr("tcp", address)
	if err != nil || address == "" {
		return nil, usageError("cannot listen on %q: %v; give --%s as host:port", address, err, flag)
	}
	l := &listener{remote: !resolved.IP.IsLoopback()}
	if l.remote && !allowRemote {
		return nil, usageError("%s can be reached from other machines; use 127.0.0.1, or pass --allow-remote", address)
	}
	socket, err := net.ListenTCP("tcp", resolved)
	if errors.Is(err, syscall.EADDRINUSE) {
		return nil, usageError("cannot listen on %s: the port is in use; stop what is using it, or choose another with --%s (port 0 picks a free one)", address, flag)
	}
	if err != nil {
		return nil, usageError("cannot listen on %s: %v; choose another address with --%s", address, err, flag)
	}
	l.sockets = append(l.sockets, socket)
	bound := socket.Addr().(*net.TCPAddr)
	host, port := bound.IP.String(), strconv.Itoa(bound.Port)
	if bound.IP.IsUnspecified() {
		host = "127.0.0.1"
	} else if host == "127.0.0.1" {
		// Many clients look for localhost at ::1 only. Not every machine has that address.
		if twin, err := net.Listen("tcp6", net.JoinHostPort("::1", port)); err == nil {
			l.sockets = append(l.sockets, twin)
		}
	}
	l.url = "http://" + net.JoinHostPort(host, port)
	return l, nil
}

// serve calls fail if a socket stops accepting.
func (l *listener) serve(handler http.Handler, log hclog.Logger, fail func(error)) {
	l.server = &http.Server{
		Handler: handler, ReadHeaderTimeout: headerTimeout, IdleTimeout: idleTimeout,
		ErrorLog: log.StandardLogger(&hclog.StandardLoggerOptions{ForceLevel: hclog.Warn}),
	}
	for _, socket := range l.sockets {
		go func() {
			if err := l.server.Serve(socket); !errors.Is(err, http.ErrServerClosed) {
				fail(err)
			}
		}()
	}
}

// close cuts off whatever connections are left after answerGrace.
func (l *listener) close() {
	if l.server != nil {
		ctx, cancel := context.WithTimeout(context.Background(), answerGrace)
		defer cancel()
		_, _ = l.server.Shutdown(ctx), l.server.Close()
	}
	for _, socket := range l.sockets {
		_ = socket.Close()
	}
}
