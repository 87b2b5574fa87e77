// Package netguard makes the host's outgoing connections, and keeps them from private addresses.
package netguard

import (
	"context"
	"net"
	"slices"
	"strings"
	"syscall"

	"code.dny.dev/ssrf"

	"github.com/tierhost/tierhost/plugin"
)

// A Guard allows connections only to public addresses, and to those in Allow.
type Guard struct {
	Allow []string // Each is host:port in lower case, where host is a name or an address.
}

var public = ssrf.New(ssrf.WithAnyPort())

// check returns an error unless a connection is allowed. name is the requested host:port, and address is the ip:port
// that it resolved to.
func (g Guard) check(network, name, address string) error {
	listed := slices.Contains(g.Allow, strings.ToLower(name)) || slices.Contains(g.Allow, address)
	if listed || public.Safe(network, address, nil) == nil {
		return nil
	}
	return plugin.Errorf(plugin.CodeURLNotAllowed,
		"%s is not a public address; to reach it, add %q to allow under [fetch] in plugin.toml", name, name)
}

// dial checks each address as the connection is made, so that a name
// cannot resolve one way for the check and another for the connection.
func (g Guard) dial(ctx context.Context, network, name string) (net.Conn, error) {
	dialer := net.Dialer{Timeout: connectTimeout, Control: func(network, address string, _ syscall.RawConn) error {
		return g.check(network, name, address)
	}}
	return dialer.DialContext(ctx, network, name)
}
