// Package notify lets goroutines wait for something to change, without polling.
package notify

import "sync"

// A Signal wakes every goroutine that waits on it. The zero value is ready to use.
//
// To miss no change, call Next before reading the state that the signal is about:
//
//	for {
//		changed := signal.Next()
//		use(state)
//		<-changed
//	}
type Signal struct {
	mu   sync.Mutex
	next chan struct{}
}

// Next returns a channel that the next call of Notify closes.
func (s *Signal) Next() <-chan struct{} {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.next == nil {
		s.next = make(chan struct{})
	}
	return s.next
}

// Notify announces a change. It never blocks.
func (s *Signal) Notify() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.next != nil {
		close(s.next)
		s.next = nil
	}
}
