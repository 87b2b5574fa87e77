package server

import (
	"context"
	"errors"
	"net"
	"net/http"
	"strconv"
	"syscall"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/tierhost/tierhost/host-sdk/internal/base/errcode"
)

const (
	headerTimeout = 10 * time.Second
	idleTimeout   = 2 * time.Minute
	// shutdownTimeout is how long the last answers have to reach their callers.
	shutdownTimeout = 2 * time.Second
)

// Addresses say where to listen, as host:port.
type Addresses struct {
	Door, Admin string
	AllowRemote bool // Whether addresses other than loopback are allowed.
}

// Listeners are the sockets of the door and the admin API.
type Listeners struct {
	door, admin *listener
	failed      chan error
}

// Bind binds both addresses, or neither. Connections wait until [Listeners.Serve] is called.
func Bind(addresses Addresses) (*Listeners, error) {
	door, err := listen(addresses.Door, "listen", addresses.AllowRemote)
	if err != nil {
		return nil, err
	}
	admin, err := listen(addresses.Admin, "admin-listen", addresses.AllowRemote)
	if err != nil {
		door.close()
		return nil, err
	}
	return &Listeners{door: door, admin: admin, failed: make(chan error, 1)}, nil
}

// DoorURL returns the door's URL, with the port that was bound.
func (l *Listeners) DoorURL() string { return l.door.url }

// AdminURL returns the admin API's URL, with the port that was bound.
func (l *Listeners) AdminURL() string { return l.admin.url }

// DoorIsRemote reports whether other machines can reach the door.
func (l *Listeners) DoorIsRemote() bool { return l.door.remote }

// Serve starts to answer requests in the background. Call it once.
func (l *Listeners) Serve(door, admin http.Handler, log hclog.Logger) {
	l.door.serve(door, log, l.failed)
	l.admin.serve(admin, log, l.failed)
}

// Failed delivers the error of the first socket that stops accepting connections before Close.
func (l *Listeners) Failed() <-chan error { return l.failed }

// Close stops accepting connections, waits briefly for answers that are being sent, and closes what is left.
func (l *Listeners) Close() {
	l.admin.close()
	l.door.close()
}

// A listener serves one address, which may take two sockets.
type listener struct {
	sockets []net.Listener
	url     string
	remote  bool
	server  *http.Server
}

// listen binds address. Its errors name the command-line flag that sets the address.
func listen(address, flag string, allowRemote bool) (*listener, error) {
	resolved, err := net.ResolveTCPAddr("tcp", address)
	if err != nil || address == "" {
		return nil, errcode.BadRequest("cannot listen on %q: %v; give --%s as host:port", address, err, flag)
	}
	remote := !resolved.IP.IsLoopback()
	if remote && !allowRemote {
		return nil, errcode.BadRequest(
			"%s can be reached from other machines; use 127.0.0.1, or pass --allow-remote", address)
	}
	socket, err := net.ListenTCP("tcp", resolved)
	if errors.Is(err, syscall.EADDRINUSE) {
		return nil, errcode.BadRequest("cannot listen on %s: the port is in use; "+
			"stop what is using it, or choose another with --%s (port 0 picks a free one)", address, flag)
	}
	if err != nil {
		return nil, errcode.BadRequest("cannot listen on %s: %v; choose another address with --%s", address, err, flag)
	}

	l := &listener{sockets: []net.Listener{socket}, remote: remote}
	bound := socket.Addr().(*net.TCPAddr)
	host, port := bound.IP.String(), strconv.Itoa(bound.Port)
	if bound.IP.IsUnspecified() {
		host = "127.0.0.1"
	} else if host == "127.0.0.1" {
		// Many clients look for localhost only at ::1. Failure is not an error, as some machines lack that address.
		if ipv6, err := net.Listen("tcp6", net.JoinHostPort("::1", port)); err == nil {
			l.sockets = append(l.sockets, ipv6)
		}
	}
	l.url = "http://" + net.JoinHostPort(host, port)
	return l, nil
}

func (l *listener) serve(handler http.Handler, log hclog.Logger, failed chan<- error) {
	l.server = &http.Server{
		Handler:           handler,
		ReadHeaderTimeout: headerTimeout,
		IdleTimeout:       idleTimeout,
		ErrorLog:          log.StandardLogger(&hclog.StandardLoggerOptions{ForceLevel: hclog.Warn}),
	}
	for _, socket := range l.sockets {
		go func() {
			err := l.server.Serve(socket)
			if errors.Is(err, http.ErrServerClosed) {
				return
			}
			select {
			case failed <- err:
			default: // Another socket has failed already.
			}
		}()
	}
}

func (l *listener) close() {
	if l.server != nil {
		ctx, cancel := context.WithTimeout(context.Background(), shutdownTimeout)
		defer cancel()
		if l.server.Shutdown(ctx) != nil {
			_ = l.server.Close()
		}
	}
	for _, socket := range l.sockets {
		_ = socket.Close() // The server has closed it, unless it was never served.
	}
}
