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
	// callbacksEnv names the descriptor of the socket on which a tier calls its host, over net/rpc. A go-plugin
	// stream would double the cost of each host call. When the socket closes, the tier knows that its host has died.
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
	// Streams says that the host accepts concurrent callbacks, and has the Stream and CancelCall methods.
	Streams bool
}

// reply carries its error as a value, since net/rpc would flatten it to text.
type reply[T any] = struct {
	Value T
	Err   *Error
}

// callback is a message from a run to its host, or a piece of an answer on its way back.
type callback = struct {
	ID      uint64 // The id of the Run request.
	CallID  uint64 // Identifies one host call within the tier process. Zero means that it cannot be cancelled alone.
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
