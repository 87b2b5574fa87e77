package worker

import (
	"context"
	"errors"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/tierhost/tierhost/plugin/internal/rewind"
)

const (
	maxRewinding = 64
	// maxSkips bounds the calls in a row that an op makes in ordinary workers before it is tried again.
	maxSkips = 255
	// prepareRetryDelay follows a failure to prepare a worker.
	prepareRetryDelay = 10 * time.Second
)

const (
	noneReady    rewind.Reason = "found no process ready"
	wasCutShort  rewind.Reason = "crashed, ran out of time or memory, or was cancelled"
	wasDisturbed rewind.Reason = "found its process or its files gone"
	unprepared   rewind.Reason = "came while no process could be prepared; see the log"
	failed       rewind.Reason = "could not be restored"
)

// A rewinder keeps the workers of one program that serve again and again. No call waits for one: if there is none,
// the call gets an ordinary worker, and one more is prepared.
type rewinder struct {
	newWorker func(context.Context) (*worker, error)
	tally     *tally
	log       hclog.Logger
	ctx       context.Context
	cancel    context.CancelFunc
	busy      sync.WaitGroup // Workers that are being prepared, used, rewound or disposed of.

	mu        sync.Mutex
	idle      []idleWorker // The last used is last, and is the next: its memory may still be in a cache.
	count     int
	preparing bool
	standby   bool  // The program is an older version.
	failure   error // Why the last worker could not be prepared.
	failedAt  time.Time
	ops       map[string]*opRecord
	trimming  *time.Timer
}

type idleWorker struct {
	*worker
	since time.Time
}

// An opRecord keeps an op that spoils its workers away from them, since that costs more than an ordinary worker does.
type opRecord struct {
	penalty int // The calls to skip after the next discard.
	skips   int
	reason  rewind.Reason
}

// newRewinder also waits for the first worker, unless the program is on standby.
func (p *program) newRewinder(ctx context.Context, starter starter, standby bool) *rewinder {
	r := &rewinder{
		newWorker: func(ctx context.Context) (*worker, error) { return p.newWorker(ctx, starter, true) },
		standby:   standby, tally: &p.tier.tally, log: p.tier.log, ops: map[string]*opRecord{},
	}
	r.ctx, r.cancel = context.WithCancel(context.Background())
	r.trimming = time.AfterFunc(shrinkAfter, r.trim)
	if !standby {
		r.prepare(ctx)
	}
	return r
}

// take returns a worker for an op, or nil. The caller must give it back.
func (r *rewinder) take(op string, background bool) *worker {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.standby = r.standby && background // Only the app's current program gets other calls.
	switch record := r.ops[op]; {
	case r.ctx.Err() != nil:
		return nil
	case record != nil && record.skips > 0:
		record.skips--
		r.tally.add(record.reason)
		return nil
	case len(r.idle) == 0 && r.failure != nil:
		r.grow()
		r.tally.add(unprepared)
		return nil
	case len(r.idle) == 0:
		r.grow()
		r.tally.add(noneReady)
		return nil
	}
	w := r.idle[len(r.idle)-1].worker
	r.idle = r.idle[:len(r.idle)-1]
	r.busy.Add(1)
	return w
}

// grow prepares one more worker, unless that is under way. The caller holds the lock.
func (r *rewinder) grow() {
	if r.preparing || r.count == maxRewinding || r.ctx.Err() != nil || time.Since(r.failedAt) < prepareRetryDelay {
		return
	}
	r.preparing = true
	r.busy.Go(func() { r.prepare(r.ctx) })
}

func (r *rewinder) prepare(ctx context.Context) {
	w, err := r.newWorker(ctx)
	r.mu.Lock()
	defer r.mu.Unlock()
	r.preparing = false
	if err != nil {
		if r.failure == nil && ctx.Err() == nil {
			r.log.Warn("cannot prepare a process to be rewound, so calls are forked", "error", err)
		}
		r.failure, r.failedAt = err, time.Now()
		return
	}
	r.failure = nil
	r.count++
	r.idle = append(r.idle, idleWorker{w, time.Now()})
	r.trimming.Reset(shrinkAfter)
}

// giveBack rewinds a worker in the background, or discards it if there is a reason to.
func (r *rewinder) giveBack(w *worker, op string, spoiled error) {
	go func() {
		defer r.busy.Done()
		if spoiled == nil {
			spoiled = w.rewind()
		}
		reason, isKnown := errors.AsType[rewind.Reason](spoiled)
		if spoiled != nil && !isKnown {
			r.log.Warn("cannot rewind a process", "error", spoiled)
			reason = failed
		}
		r.settle(w, op, reason)
		if reason != "" {
			w.dispose()
		}
	}()
}

// settle records what has become of a worker. The reason is empty if it was rewound.
func (r *rewinder) settle(w *worker, op string, reason rewind.Reason) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.tally.add(reason)
	record := r.ops[op]
	if reason == "" {
		r.idle = append(r.idle, idleWorker{w, time.Now()})
		if record != nil {
			record.penalty = record.penalty * 3 / 4
		}
		return
	}
	if record == nil {
		record = &opRecord{}
		r.ops[op] = record
	}
	switch {
	case reason.NeedsNewProcess():
		*record = opRecord{skips: math.MaxInt, reason: reason}
	case reason != wasDisturbed && !record.reason.NeedsNewProcess():
		*record = opRecord{penalty: min(2*record.penalty+1, maxSkips), skips: record.penalty, reason: reason}
	}
	if r.count--; len(r.idle) == 0 {
		r.grow()
	}
}

func (r *rewinder) standBy() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.standby = true
	r.trimming.Reset(shrinkAfter)
}

// trim disposes of the workers that have not been needed for a while, except one for a program that is current.
func (r *rewinder) trim() {
	r.mu.Lock()
	defer r.mu.Unlock()
	kept := 1
	if r.standby {
		kept = 0
	}
	for r.ctx.Err() == nil && r.count > kept && len(r.idle) > 0 && time.Since(r.idle[0].since) >= shrinkAfter {
		r.busy.Go(r.idle[0].dispose)
		r.idle, r.count = slices.Delete(r.idle, 0, 1), r.count-1
	}
	if r.ctx.Err() == nil && r.count > kept {
		r.trimming.Reset(shrinkAfter)
	}
}

// close waits until every worker is gone, so running calls must end by themselves.
func (r *rewinder) close() {
	r.mu.Lock()
	r.cancel()
	r.mu.Unlock()
	r.busy.Wait()
	r.trimming.Stop()
	for _, w := range r.idle {
		w.dispose()
	}
}
