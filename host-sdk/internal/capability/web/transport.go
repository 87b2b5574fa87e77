package web

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"time"
)

const (
	maxHeaderBytes = 64 << 10
	tlsTimeout     = 15 * time.Second
)

// Transport connects where the guard allows, until ctx ends. It has no Proxy, so proxy variables are ignored.
//
// It speaks HTTP/1.1 and keeps no connection, which could outlive a change to the guard. That also keeps it from
// repeating a request by itself, as Go does only over HTTP/2 and on a connection that was used before.
func (g Guard) Transport(ctx context.Context) *http.Transport {
	protocols := new(http.Protocols)
	protocols.SetHTTP1(true)
	return &http.Transport{
		// Its own context would let a dial run on after the request has ended.
		DialContext:            func(_ context.Context, network, name string) (net.Conn, error) { return g.dial(ctx, network, name) },
		Protocols:              protocols,
		DisableKeepAlives:      true,
		MaxResponseHeaderBytes: maxHeaderBytes,
		TLSHandshakeTimeout:    tlsTimeout,
	}
}

// readBody reads up to limit bytes of a body. The transport asks for gzip, and unpacks it as it is read.
func readBody(response *http.Response, limit int64) ([]byte, error) {
	body, err := io.ReadAll(io.LimitReader(response.Body, limit))
	if encoding := response.Header.Get("Content-Encoding"); err == nil && len(body) > 0 && encoding != "" && !strings.EqualFold(encoding, "identity") {
		return nil, fmt.Errorf("it answered in the encoding %q, which was not asked for", encoding)
	}
	return body, err
}
