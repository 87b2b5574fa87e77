// Package jobs runs ops in the background, and makes the durable ones survive
// anything. River hands out one short job for each activation of a run; the
// run's own row, with its lease and fence, is the truth.
package jobs

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/tierhost/tierhost/host-sdk/internal/app"
	"github.com/tierhost/tierhost/host-sdk/internal/base/errcode"
	"github.com/tierhost/tierhost/host-sdk/internal/run/history"
	"github.com/tierhost/tierhost/host-sdk/internal/runner"
	"github.com/tierhost/tierhost/host-sdk/internal/secret"
	"github.com/tierhost/tierhost/host-sdk/internal/tier"
	"github.com/tierhost/tierhost/records/database"
)

// drainGrace is how long a stopping host lets background runs go on.
const drainGrace = 5 * time.Second

// Parts are what an engine works with.
type Parts struct {
	DB        *database.DB
	Workspace *app.Workspace
	Executor  *runner.Executor
	Recorder  *history.Recorder
	Masks     *secret.Source
	Log       hclog.Logger
	Observe   func(runner.Run)
	// Now times sleeps, backoffs and schedules. Leases go by the database's clock.
	Now func() time.Time
}

// An Engine owns the background runs of one app.
type Engine struct {
	Parts
	queue queue

	draining atomic.Bool
	aborted  context.Context
	abort    context.CancelCauseFunc
	unpruned atomic.Bool
	outage   atomic.Bool

	mu      sync.Mutex
	active  map[string]*activation
	working sync.WaitGroup
	chores  chores
}

// New returns an engine that stores runs, and executes none until [Engine.Sweep] or [Engine.Activate] is called.
func New(parts Parts) (*Engine, error) {
	e := &Engine{Parts: parts, active: map[string]*activation{}}
	e.aborted, e.abort = context.WithCancelCause(context.Background())
	e.unpruned.Store(true)
	return e, e.queue.init(parts.DB, parts.Log, func(id string) { e.Activate(context.Background(), id) })
}

func (e *Engine) now() int64 { return e.Now().UnixMilli() }

// write gives the store's refusals their codes.
func (e *Engine) write(ctx context.Context, fn func(database.Tx) error) error {
	return errcode.Add(e.DB.Write(ctx, fn))
}

// RunFinished tells the engine that there may be something to prune.
func (e *Engine) RunFinished() { e.unpruned.Store(true) }

// Drain starts nothing more, and returns once no run is executing. Durable runs
// stop at their next step. Any that is left after drainGrace, or when ctx ends, is cut short.
func (e *Engine) Drain(ctx context.Context) {
	e.mu.Lock()
	e.draining.Store(true)
	e.mu.Unlock()
	ctx, cancel := context.WithTimeout(ctx, drainGrace)
	defer cancel()
	defer context.AfterFunc(ctx, func() { e.abort(tier.ErrClosed) })()
	e.queue.stop()
	e.working.Wait()
}
