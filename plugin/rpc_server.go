package plugin

import (
	"context"
	"net/rpc"
	"sync"
)

// tierServer is the tier's end of the connection.
type tierServer struct {
	tier      Tier
	callbacks *rpc.Client
	cancels   sync.Map // Request id to context.CancelFunc.
}

func (s *tierServer) Cancel(id uint64, _ *bool) error {
	if cancel, ok := s.cancels.Load(id); ok {
		cancel.(context.CancelFunc)()
	}
	return nil
}

func (s *tierServer) Start(in request[Config], out *reply[Info]) error {
	return answer(s, in, out, s.tier.Start)
}

func (s *tierServer) Load(in request[Program], out *reply[Loaded]) error {
	return answer(s, in, out, s.tier.Load)
}

func (s *tierServer) Unload(in request[string], out *reply[bool]) error {
	return answer(s, in, out, func(ctx context.Context, id string) (bool, error) {
		return true, s.tier.Unload(ctx, id)
	})
}

func (s *tierServer) Run(in request[Call], out *reply[Result]) error {
	return answer(s, in, out, func(ctx context.Context, call Call) (Result, error) {
		return s.tier.Run(ctx, call, hostClient{s.callbacks, in.ID})
	})
}

// answer runs method under the context that the request describes.
func answer[In, Out any](s *tierServer, in request[In], out *reply[Out], method func(context.Context, In) (Out, error)) error {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	s.cancels.Store(in.ID, cancel)
	defer s.cancels.Delete(in.ID)
	if !in.Deadline.IsZero() {
		var stop context.CancelFunc
		ctx, stop = context.WithDeadline(ctx, in.Deadline)
		defer stop()
	}
	value, err := method(ctx, in.Args)
	out.Value, out.Err = value, AsError(err)
	return nil
}

// hostClient is the [Host] of one call, as the tier sees it.
type hostClient struct {
	client *rpc.Client
	id     uint64
}

func (h hostClient) Call(ctx context.Context, name string, args []byte) ([]byte, error) {
	var out reply[[]byte]
	call := h.client.Go("Plugin.Call", callback{ID: h.id, Name: name, Data: args}, &out, make(chan *rpc.Call, 1))
	select {
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	case <-call.Done:
	}
	if call.Error != nil {
		return nil, Errorf(CodeUnavailable, "the host is gone: %v", call.Error)
	}
	if out.Err != nil {
		return nil, out.Err
	}
	return out.Value, nil
}

func (h hostClient) Log(text []byte) { h.tell("Plugin.Log", callback{ID: h.id, Data: text}) }

func (h hostClient) Waiting(waiting bool) {
	h.tell("Plugin.Waiting", callback{ID: h.id, Waiting: waiting})
}

// tell sends a message that has no answer. If the host is gone, nobody is left
// to hear of the failure.
func (h hostClient) tell(method string, message callback) {
	_ = h.client.Call(method, message, new(bool))
}
