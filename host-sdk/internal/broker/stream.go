package broker

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"
)

var errCallEnded = errors.New("the host call has ended")

// A stream is the state of a call whose answer goes to the op in pieces.
//
// Its timeout bounds each silence of the handler, not the whole answer. While it waits for the op to
// read a piece, it is not timed and gives up its turn, so a stream that the op neglects holds up no other.
type stream struct {
	deliver      func(piece []byte) error
	maxKeptBytes int

	mu      sync.Mutex
	ctx     context.Context // This and the next three are set by begin. A replay needs none of them.
	turns   turns
	timeout time.Duration
	timer   *time.Timer
	hasTurn bool
	ended   bool

	kept      [][]byte // For the transcript.
	keptBytes int
}

// begin waits for the stream's turn, and starts its timeout.
func (s *stream) begin(
	ctx context.Context, turns turns, timeout time.Duration, tooSlow error,
) (_ context.Context, end func(), err error) {
	if err := turns.take(ctx); err != nil {
		return nil, nil, err
	}
	ctx, cancel := context.WithCancelCause(ctx)
	s.ctx, s.turns, s.timeout, s.hasTurn = ctx, turns, timeout, true
	s.timer = time.AfterFunc(timeout, func() { cancel(tooSlow) })
	return ctx, func() {
		cancel(nil)
		s.mu.Lock()
		defer s.mu.Unlock()
		s.ended = true
		s.pause()
	}, nil
}

func (s *stream) send(piece []byte) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.ended {
		return errCallEnded
	}
	s.keptBytes += len(piece) + len(",")
	if s.keptBytes <= s.maxKeptBytes {
		s.kept = append(s.kept, slices.Clone(piece))
	}
	s.pause()
	if err := s.deliver(piece); err != nil {
		return err
	}
	return s.resume()
}

func (s *stream) keepAlive() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.hasTurn {
		s.timer.Reset(s.timeout)
	}
}

func (s *stream) pause() {
	if s.hasTurn {
		s.hasTurn = false
		s.timer.Stop()
		s.turns.release()
	}
}

func (s *stream) resume() error {
	if s.turns == nil {
		return nil
	}
	if err := s.turns.take(s.ctx); err != nil {
		return err
	}
	s.hasTurn = true
	s.timer.Reset(s.timeout)
	return nil
}

// close returns the pieces that were sent, or reports that there were too many to keep.
func (s *stream) close() (pieces [][]byte, cut bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.ended = true
	return s.kept, s.keptBytes > s.maxKeptBytes
}
