package netguard

import (
	"context"
	"net"
	"net/http"
	"slices"
	"sync"
	"time"
)

const (
	maxHeaderBytes = 64 << 10
	connectTimeout = 30 * time.Second
	tlsTimeout     = 15 * time.Second
	idleTimeout    = 30 * time.Second
	maxIdle        = 32
)

// newTransport has no Proxy, so the proxy environment variables are ignored. It uses HTTP/1.1, because over HTTP/2
// net/http may send a request twice.
func (g Guard) newTransport() *http.Transport {
	protocols := new(http.Protocols)
	protocols.SetHTTP1(true)
	return &http.Transport{
		DialContext:            g.dial,
		Protocols:              protocols,
		MaxResponseHeaderBytes: maxHeaderBytes,
		TLSHandshakeTimeout:    tlsTimeout,
	}
}

// Transport returns a transport that connects only where the guard allows, until ctx is done.
// Each request gets a new connection, so net/http never repeats one.
func (g Guard) Transport(ctx context.Context) *http.Transport {
	transport := g.newTransport()
	transport.DisableKeepAlives = true
	// The context that net/http passes would let a dial continue after the request has ended.
	transport.DialContext = func(_ context.Context, network, name string) (net.Conn, error) {
		return g.dial(ctx, network, name)
	}
	return transport
}

// A Pool keeps connections open for later requests. The zero value is ready to use.
//
// Use it only for requests that are harmless to repeat. A server may close an idle connection just as a request is
// written to it, and then nobody knows whether the request arrived.
type Pool struct {
	mu        sync.Mutex
	guard     Guard
	transport *http.Transport
}

// Transport returns the pool's transport. No connection that was made under another guard is used again.
func (p *Pool) Transport(g Guard) *http.Transport {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.transport == nil || !slices.Equal(p.guard.Allow, g.Allow) {
		p.closeIdle()
		p.guard, p.transport = g, g.newTransport()
		p.transport.IdleConnTimeout, p.transport.MaxIdleConns, p.transport.MaxIdleConnsPerHost = idleTimeout, 4*maxIdle, maxIdle
	}
	return p.transport
}

// Close closes the connections that are not in use.
func (p *Pool) Close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.closeIdle()
}

func (p *Pool) closeIdle() {
	if p.transport != nil {
		p.transport.CloseIdleConnections()
	}
}
