package plugin

import (
	"context"
	"fmt"
	"net/rpc"
	"sync/atomic"
	"time"
)

const (
	// cancelGrace is how long a cancelled request has to hand over its last output.
	cancelGrace = 500 * time.Millisecond
	// cancelRepeat is the interval between cancel messages. They are repeated because one may overtake its request.
	cancelRepeat = 20 * time.Millisecond
)

// ErrTierLost is wrapped by the error of a request whose connection broke. The
// request may have been carried out in part or in whole.
var ErrTierLost = Errorf(CodeUnavailable, "the connection to the tier was lost")

// tierClient is the host's end of the connection.
type tierClient struct {
	client *rpc.Client
	lastID atomic.Uint64
	hosts  hostServer
}

func (c *tierClient) Start(ctx context.Context, config Config) (Info, error) {
	return ask[Info](ctx, c, c.lastID.Add(1), "Plugin.Start", config)
}

func (c *tierClient) Load(ctx context.Context, program Program) (Loaded, error) {
	return ask[Loaded](ctx, c, c.lastID.Add(1), "Plugin.Load", program)
}

func (c *tierClient) Unload(ctx context.Context, programID string) error {
	_, err := ask[bool](ctx, c, c.lastID.Add(1), "Plugin.Unload", programID)
	return err
}

func (c *tierClient) Run(ctx context.Context, call Call, host Host) (Result, error) {
	id := c.lastID.Add(1)
	endRun := c.hosts.beginRun(ctx, id, host, c.client)
	defer endRun()
	return ask[Result](ctx, c, id, "Plugin.Run", call)
}

func (c *tierClient) Rewinds(ctx context.Context) (Rewinds, error) {
	return ask[Rewinds](ctx, c, c.lastID.Add(1), "Plugin.Rewinds", true)
}

// ask makes one request. It returns within cancelGrace of the context's end,
// even if the tier has stopped reading.
func ask[Out, In any](ctx context.Context, c *tierClient, id uint64, method string, args In) (Out, error) {
	var none Out
	var out reply[Out]
	deadline, _ := ctx.Deadline()
	done := make(chan error, 1)
	in := request[In]{ID: id, Deadline: deadline, Args: args, Streams: true}
	go func() { done <- c.client.Call(method, in, &out) }()

	select {
	case <-ctx.Done():
		c.cancel(id, done)
		return none, context.Cause(ctx)
	case err := <-done:
		if err != nil {
			return none, fmt.Errorf("%w (%v)", ErrTierLost, err)
		}
	}
	if out.Err != nil {
		return out.Value, out.Err
	}
	return out.Value, nil
}

func (c *tierClient) cancel(id uint64, done <-chan error) {
	ctx, stop := context.WithTimeout(context.Background(), cancelGrace)
	defer stop()
	go func() {
		for c.client.Call("Plugin.Cancel", id, new(bool)) == nil {
			select {
			case <-ctx.Done():
				return
			case <-time.After(cancelRepeat):
			}
		}
	}()
	select {
	case <-done:
	case <-ctx.Done():
	}
}
