package backendtest

import (
	"net"
	"net/url"
	"sync"
	"testing"
	"time"
)

// A Proxy stands between a host and its database on loopback, and can slow or stop the traffic.
type Proxy struct {
	// URL is the database's, by way of the proxy.
	URL    string
	delay  time.Duration
	paused sync.RWMutex
}

// StartProxy runs a proxy until the test ends. It adds delay to each round trip.
func StartProxy(t testing.TB, databaseURL string, delay time.Duration) *Proxy {
	parsed := must(url.Parse(databaseURL))(t)
	target, listener := parsed.Host, must(net.Listen("tcp", "127.0.0.1:0"))(t)
	t.Cleanup(func() { check(t, listener.Close()) })
	parsed.Host = listener.Addr().String()
	p := &Proxy{URL: parsed.String(), delay: delay}
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			server, err := net.Dial("tcp", target)
			if err != nil {
				_ = client.Close()
				continue
			}
			go p.forward(client, server, p.delay)
			go p.forward(server, client, 0)
		}
	}()
	return p
}

func (p *Proxy) forward(from, to net.Conn, delay time.Duration) {
	defer from.Close()
	defer to.Close()
	buffer := make([]byte, 64<<10)
	for {
		n, err := from.Read(buffer)
		time.Sleep(delay)
		p.paused.RLock()
		_, writeErr := to.Write(buffer[:n])
		p.paused.RUnlock()
		if err != nil || writeErr != nil {
			return
		}
	}
}

// Pause holds back all traffic until resume is called, which may be done more than once.
func (p *Proxy) Pause() (resume func()) {
	p.paused.Lock()
	return sync.OnceFunc(p.paused.Unlock)
}
