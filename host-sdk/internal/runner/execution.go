package runner

import (
	"context"
	"sync"
	"time"

	"github.com/tierhost/tierhost/host-sdk/internal/broker"
	"github.com/tierhost/tierhost/host-sdk/internal/clip"
	"github.com/tierhost/tierhost/plugin"
)

// maxProcessWait bounds the wait for a tier to start, to load the program and to have a process free.
const maxProcessWait = 30 * time.Second

var errNoProcess = plugin.Errorf(plugin.CodeUnavailable, "no process was ready for the call within %v; see `tierhost tiers list`", maxProcessWait)

// execution is the plugin.Host of one process. It keeps the op's clock, which
// does not run while the call waits for a process: that is not the op's doing.
type execution struct {
	*broker.Session
	logs *clip.Buffer

	cancel   context.CancelCauseFunc
	limit    time.Duration
	overtime func() error
	readyBy  time.Time

	mu    sync.Mutex
	timer *time.Timer
}

func (e *execution) Log(text []byte) { _, _ = e.logs.Write(text) }

func (e *execution) Waiting(waiting bool) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.timer != nil {
		e.timer.Stop()
	}
	if waiting {
		e.timer = time.AfterFunc(time.Until(e.readyBy), func() { e.cancel(errNoProcess) })
	} else {
		e.timer = time.AfterFunc(e.limit, func() { e.cancel(e.overtime()) })
	}
}

func (e *execution) end() {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.timer.Stop()
	e.cancel(nil)
}
