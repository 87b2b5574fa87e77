package plugin

import (
	"net/rpc"
	"time"

	goplugin "github.com/hashicorp/go-plugin"
)

// ProtocolVersion is the version of this contract. A host refuses a tier that
// speaks another. New fields do not change it, since gob skips what it does not know.
const ProtocolVersion = 2

const (
	pluginName = "tier"
	// callbacksEnv names the descriptor of the socket on which a tier calls its host, over net/rpc. A stream of
	// go-plugin's would cost each host call twice as much. The socket's end also tells the tier that its host has died.
	callbacksEnv = "TIERHOST_CALLBACKS_FD"
)

var handshake = goplugin.HandshakeConfig{
	ProtocolVersion:  ProtocolVersion,
	MagicCookieKey:   "TIERHOST_PLUGIN",
	MagicCookieValue: "tier",
}

// request carries a context beside the arguments, which net/rpc does not. It
// and reply are aliases because net/rpc refuses unexported named types.
type request[T any] = struct {
	ID       uint64    // Names the request to Cancel and to the callbacks.
	Deadline time.Time // Zero means none.
	Args     T
}

// reply carries its error as a value, since net/rpc would flatten it to text.
type reply[T any] = struct {
	Value T
	Err   *Error
}

// callback is a message from a running call to its host.
type callback = struct {
	ID      uint64
	Name    string
	Data    []byte
	Waiting bool
}

// tierPlugin tells go-plugin how to make each end of the connection.
type tierPlugin struct {
	server *tierServer
	client *tierClient
}

func (p tierPlugin) Server(*goplugin.MuxBroker) (any, error) { return p.server, nil }

func (p tierPlugin) Client(_ *goplugin.MuxBroker, client *rpc.Client) (any, error) {
	p.client.client = client
	return p.client, nil
}
