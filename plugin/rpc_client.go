package plugin

import (
	"context"
	"fmt"
	"net"
	"net/rpc"
	"runtime"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// cancelGrace is how long a cancelled request has to hand over its last output.
	cancelGrace = 500 * time.Millisecond
	// cancelRepeat spaces repeated Cancel messages, as the first may overtake its request.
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
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	c.hosts.running.Store(id, runningCall{ctx, host})
	defer c.hosts.running.Delete(id)
	return ask[Result](ctx, c, id, "Plugin.Run", call)
}

// ask makes one request. It returns within cancelGrace of the context's end,
// even if the tier has stopped reading.
func ask[Out, In any](ctx context.Context, c *tierClient, id uint64, method string, args In) (Out, error) {
	var none Out
	var out reply[Out]
	deadline, _ := ctx.Deadline()
	done := make(chan error, 1)
	go func() { done <- c.client.Call(method, request[In]{ID: id, Deadline: deadline, Args: args}, &out) }()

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

// hostServer routes callbacks to the call that they belong to. Once that call
// has ended, its id opens nothing.
type hostServer struct {
	running sync.Map // Request id to runningCall.
}

type runningCall struct {
	ctx  context.Context
	host Host
}

func (s *hostServer) find(id uint64) (runningCall, bool) {
	value, _ := s.running.Load(id)
	call, ok := value.(runningCall)
	return call, ok
}

func (s *hostServer) Call(in callback, out *reply[[]byte]) error {
	call, ok := s.find(in.ID)
	if !ok || call.ctx.Err() != nil {
		out.Err = Errorf(CodeForbidden, "the run has ended")
		return nil
	}
	reserveStack()
	value, err := call.host.Call(call.ctx, in.Name, in.Data)
	out.Value, out.Err = value, AsError(err)
	return nil
}

// reserveStack grows a new goroutine's stack in one step, while that is cheap. A host call goes deep, and would have it copied again and again.
//
//go:noinline
func reserveStack() {
	var frame [12 << 10]byte
	runtime.KeepAlive(&frame)
}

// serve answers callbacks until the connection ends.
func (s *hostServer) serve(conn net.Conn) {
	server := rpc.NewServer()
	_ = server.RegisterName("Plugin", s) // It has the methods for that.
	server.ServeConn(conn)
}

func (s *hostServer) Log(in callback, _ *bool) error {
	if call, ok := s.find(in.ID); ok {
		call.host.Log(in.Data)
	}
	return nil
}

func (s *hostServer) Waiting(in callback, _ *bool) error {
	if call, ok := s.find(in.ID); ok {
		call.host.Waiting(in.Waiting)
	}
	return nil
}
