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

// Transport returns a transport that connects only where the guard allows, until ctx is done. It has no Proxy, so the
// proxy environment variables are ignored.
//
// It uses HTTP/1.1 and does not reuse connections, because an idle connection could outlive a change to the guard.
// This also prevents automatic retries, which net/http makes only over HTTP/2 or on a reused connection.
func (g Guard) Transport(ctx context.Context) *http.Transport {
	protocols := new(http.Protocols)
	protocols.SetHTTP1(true)
	return &http.Transport{
		// Dial with ctx, because the context that net/http passes would let a dial continue after the request has ended.
		DialContext: func(_ context.Context, network, name string) (net.Conn, error) {
			return g.dial(ctx, network, name)
		},
		Protocols:              protocols,
		DisableKeepAlives:      true,
		MaxResponseHeaderBytes: maxHeaderBytes,
		TLSHandshakeTimeout:    tlsTimeout,
	}
}

// readBody reads up to limit bytes of a body. The transport asks for gzip, and decompresses it during the read.
func readBody(response *http.Response, limit int64) ([]byte, error) {
	body, err := io.ReadAll(io.LimitReader(response.Body, limit))
	encoding := response.Header.Get("Content-Encoding")
	if err == nil && len(body) > 0 && encoding != "" && !strings.EqualFold(encoding, "identity") {
		return nil, fmt.Errorf("it answered in the encoding %q, which was not asked for", encoding)
	}
	return body, err
}
