package run

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/tierhost/tierhost/host-sdk/internal/app/config"
	"github.com/tierhost/tierhost/host-sdk/internal/tier"
	"github.com/tierhost/tierhost/plugin"
)

const maxQueueWait = 10 * time.Second

// A gate limits how many sync calls run at once, and admits the others in order of arrival.
type gate struct {
	settings func() *config.Settings

	mu      sync.Mutex
	running int
	queue   []chan error // Each receives one value; nil admits the call.
	closed  bool
	inside  sync.WaitGroup
}

// enter waits for the call's turn. If it succeeds, the caller must call leave.
func (g *gate) enter(ctx context.Context) error {
	turn := make(chan error, 1)
	g.mu.Lock()
	g.queue = append(g.queue, turn)
	g.advance()
	host := g.settings().Host
	if len(g.queue) > host.MaxQueuedRuns && g.withdraw(turn) {
		g.mu.Unlock()
		return plugin.Errorf(plugin.CodeUnavailable,
			"the queue is full, with %d calls running and %d waiting; retry, or raise host.max_queued_runs",
			host.MaxConcurrentRuns, host.MaxQueuedRuns)
	}
	g.mu.Unlock()

	timer := time.NewTimer(maxQueueWait)
	defer timer.Stop()
	var cause error
	select {
	case err := <-turn:
		return err
	case <-ctx.Done():
		cause = context.Cause(ctx)
	case <-timer.C:
		cause = plugin.Errorf(plugin.CodeUnavailable,
			"the call waited %v for its turn; retry, or raise host.max_concurrent_runs", maxQueueWait)
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.withdraw(turn) {
		return cause
	}
	return <-turn
}

func (g *gate) withdraw(turn chan error) bool {
	i := slices.Index(g.queue, turn)
	if i >= 0 {
		g.queue = slices.Delete(g.queue, i, i+1)
	}
	return i >= 0
}

func (g *gate) advance() {
	for len(g.queue) > 0 && (g.closed || g.running < g.settings().Host.MaxConcurrentRuns) {
		if g.closed {
			g.queue[0] <- tier.ErrClosed
		} else {
			g.running++
			g.inside.Add(1)
			g.queue[0] <- nil
		}
		g.queue = g.queue[1:]
	}
}

// update makes a change, and then admits the calls that have room now.
func (g *gate) update(change func()) {
	g.mu.Lock()
	defer g.mu.Unlock()
	change()
	g.advance()
}

func (g *gate) leave() {
	g.update(func() { g.running-- })
	g.inside.Done()
}

func (g *gate) isEmpty() bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.running == 0
}
