package plugin

import (
	"net/rpc"
	"time"

	goplugin "github.com/hashicorp/go-plugin"
)

// ProtocolVersion is the version of this contract. A host refuses a tier that
// speaks another. New fields do not change it, since gob skips what it does not know.
const ProtocolVersion = 1

const (
	pluginName  = "tier"
	lifelineEnv = "TIERHOST_LIFELINE_FD"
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
type tierPlugin struct{ tier Tier }

func (p tierPlugin) Server(broker *goplugin.MuxBroker) (any, error) {
	return &tierServer{tier: p.tier, broker: broker}, nil
}

func (tierPlugin) Client(broker *goplugin.MuxBroker, client *rpc.Client) (any, error) {
	return connect(broker, client)
}
