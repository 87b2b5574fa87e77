package plugin

import (
	"context"
	"sync"
)

// tierServer is the tier's end of the connection.
type tierServer struct {
	tier      Tier
	callbacks callbackClient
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
	reserveStack()
	return answer(s, in, out, func(ctx context.Context, call Call) (Result, error) {
		return s.tier.Run(ctx, call, s.callbacks.hostFor(in.ID, in.Streams))
	})
}

func (s *tierServer) Rewinds(in request[bool], out *reply[Rewinds]) error {
	return answer(s, in, out, func(ctx context.Context, _ bool) (Rewinds, error) {
		if rewinder, ok := s.tier.(Rewinder); ok {
			return rewinder.Rewinds(ctx)
		}
		return Rewinds{}, nil
	})
}

// Piece delivers one piece of a streamed answer. It returns once the tier has room for it, which is what slows
// the host down when the op is not reading.
func (s *tierServer) Piece(in callback, out *reply[bool]) error {
	out.Err = AsError(s.callbacks.deliver(in.CallID, in.Data))
	return nil
}

// answer runs method under the context that the request describes.
func answer[In, Out any](
	s *tierServer, in request[In], out *reply[Out], method func(context.Context, In) (Out, error),
) error {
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
