package plugin

import (
	"bytes"
	"context"
	"fmt"
	"net"
	"net/rpc"
	"runtime"
	"sync"
)

// hostServer is the host's end of the callback connection. It routes each callback to the Host of its run, and
// refuses callbacks for a run that has ended.
type hostServer struct {
	mu      sync.Mutex
	runs    map[uint64]*activeRun // By request id.
	cancels sync.Map              // From callback.CallID to the context.CancelFunc of a host call in flight.
}

// An activeRun is a Run request that accepts callbacks.
type activeRun struct {
	ctx       context.Context
	host      Host
	tier      *rpc.Client    // Carries the pieces of streamed answers.
	callbacks sync.WaitGroup // Counts the callbacks in progress.
}

// serve answers callbacks until the connection ends.
func (s *hostServer) serve(conn net.Conn) {
	server := rpc.NewServer()
	_ = server.RegisterName("Plugin", s) // This fails only for a type with no RPC methods.
	server.ServeConn(conn)
}

// beginRun starts to accept callbacks for a request. The function that it returns stops accepting them, cancels
// those in progress and waits until they have returned.
func (s *hostServer) beginRun(ctx context.Context, id uint64, host Host, tier *rpc.Client) (end func()) {
	ctx, cancel := context.WithCancel(ctx)
	run := &activeRun{ctx: ctx, host: host, tier: tier}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.runs == nil {
		s.runs = map[uint64]*activeRun{}
	}
	s.runs[id] = run
	return func() {
		s.mu.Lock()
		delete(s.runs, id)
		s.mu.Unlock()
		cancel()
		run.callbacks.Wait()
	}
}

// withRun calls use unless the run has ended. The lookup and the count share one lock, so a callback is either
// refused or waited for.
func (s *hostServer) withRun(id uint64, use func(*activeRun)) {
	s.mu.Lock()
	run := s.runs[id]
	if run == nil {
		s.mu.Unlock()
		return
	}
	run.callbacks.Add(1)
	s.mu.Unlock()
	defer run.callbacks.Done()
	use(run)
}

func (s *hostServer) Call(in callback, out *reply[[]byte]) error {
	s.hostCall(in, out, false)
	return nil
}

func (s *hostServer) Stream(in callback, out *reply[[]byte]) error {
	s.hostCall(in, out, true)
	return nil
}

// CancelCall cancels one host call. It finds nothing if the call has returned, or has not been dispatched yet.
func (s *hostServer) CancelCall(callID uint64, found *bool) error {
	if cancel, ok := s.cancels.Load(callID); ok {
		cancel.(context.CancelFunc)()
		*found = true
	}
	return nil
}

func (s *hostServer) Log(in callback, _ *bool) error {
	s.withRun(in.ID, func(run *activeRun) { run.host.Log(in.Data) })
	return nil
}

func (s *hostServer) Waiting(in callback, _ *bool) error {
	s.withRun(in.ID, func(run *activeRun) { run.host.Waiting(in.Waiting) })
	return nil
}

var errRunEnded = Errorf(CodeForbidden, "the run has ended")

func (s *hostServer) hostCall(in callback, out *reply[[]byte], streamed bool) {
	reserveStack()
	out.Err = errRunEnded
	s.withRun(in.ID, func(run *activeRun) {
		if run.ctx.Err() != nil {
			return
		}
		ctx, cancel := context.WithCancel(run.ctx)
		defer cancel()
		if in.CallID != 0 {
			s.cancels.Store(in.CallID, cancel)
			defer s.cancels.Delete(in.CallID)
		}
		var err error
		if streamer, ok := run.host.(Streamer); ok && streamed {
			sender := &pieceSender{ctx: ctx, cancel: cancel, tier: run.tier, callID: in.CallID}
			out.Value, err = streamer.Stream(ctx, in.Name, in.Data, sender.send)
		} else {
			out.Value, err = run.host.Call(ctx, in.Name, in.Data)
		}
		out.Err = AsError(err)
	})
}

// reserveStack grows a new goroutine's stack in one step, while that is cheap. A host call needs a deep stack,
// which would otherwise be copied several times as it grows.
//
//go:noinline
func reserveStack() {
	var frame [12 << 10]byte
	runtime.KeepAlive(&frame)
}

// A pieceSender sends the pieces of one streamed answer to the tier, one at a time.
type pieceSender struct {
	ctx    context.Context
	cancel context.CancelFunc
	tier   *rpc.Client
	callID uint64
	mu     sync.Mutex
}

// send returns once the tier has accepted the piece. Whenever it returns an error, the call's context has ended.
func (p *pieceSender) send(piece []byte) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.ctx.Err() != nil {
		return context.Cause(p.ctx)
	}
	// The request has its own goroutine because writing it blocks if the tier has stopped reading. It may
	// outlive this function, so it gets a copy of the piece.
	in := callback{CallID: p.callID, Data: bytes.Clone(piece)}
	done := make(chan error, 1)
	go func() {
		var out reply[bool]
		switch err := p.tier.Call("Plugin.Piece", in, &out); {
		case err != nil:
			done <- fmt.Errorf("%w (%v)", ErrTierLost, err)
		case out.Err != nil:
			done <- out.Err
		default:
			done <- nil
		}
	}()
	select {
	case <-p.ctx.Done():
		return context.Cause(p.ctx)
	case err := <-done:
		if err != nil {
			p.cancel()
		}
		return err
	}
}
