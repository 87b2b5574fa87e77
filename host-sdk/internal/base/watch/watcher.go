package watch

import (
	"slices"
	"sync"
	"time"
)

const (
	// eventDelay lets the writes of one save finish before the loop wakes.
	eventDelay = Settle + 3*time.Millisecond
	// minEventInterval limits how often a file that is written continuously wakes the loop.
	minEventInterval = 100 * time.Millisecond
	// recheckInterval bounds the delay after a change that unexpectedly sent no event.
	recheckInterval = 30 * time.Second

	// Where events are unavailable, the polling interval grows with the number of paths, to keep the cost level.
	pollIntervalPerPath = 4 * time.Millisecond
	minPollInterval     = 250 * time.Millisecond
	maxPollInterval     = 5 * time.Second
)

// A Watcher wakes one goroutine when the files of some sets may have changed:
//
//	for {
//		watcher.Watch(refresh())
//		<-watcher.C
//	}
//
// It uses file events where it can, and otherwise wakes the goroutine periodically.
type Watcher struct {
	// C receives at most one value after each call of Watch. The value is a hint; [Set.Changed] has the answer.
	C <-chan time.Time

	events       *subscription
	sets         []*Set
	subscribedAt time.Time
	complete     bool // Whether events cover every path in sets.

	mu      sync.Mutex
	timer   *time.Timer
	hinted  bool      // Whether there was an event since the last call of Watch.
	hintDue time.Time // When the last event's wake-up is or was due.
}

// NewWatcher returns a watcher that watches nothing yet. The caller must close it.
func NewWatcher() *Watcher {
	w := &Watcher{timer: time.NewTimer(recheckInterval)}
	w.timer.Stop()
	w.C, w.events = w.timer.C, newSubscription(w.hint)
	return w
}

// Watch replaces the watched sets, ignoring any that are nil. C receives a value once one of them may have
// changed, even if the change came before this call.
func (w *Watcher) Watch(sets ...*Set) {
	sets = slices.DeleteFunc(slices.Clone(sets), func(s *Set) bool { return s == nil })
	w.mu.Lock()
	hinted := w.hinted
	w.hinted = false
	w.timer.Stop()
	w.mu.Unlock()

	// An event may mean that a folder or a symlink was replaced, so that the same paths need different watches.
	// Watches that could not be added are retried from time to time.
	retry := !w.complete && time.Since(w.subscribedAt) >= recheckInterval
	if hinted || retry || !slices.Equal(sets, w.sets) {
		w.sets, w.subscribedAt = sets, time.Now()
		w.complete = w.events.update(sets)
		if slices.ContainsFunc(sets, (*Set).Changed) {
			w.hint()
		}
	}

	w.mu.Lock()
	defer w.mu.Unlock()
	if !w.hinted && len(sets) > 0 {
		w.timer.Reset(w.interval())
	}
}

// interval returns how long to wait if no event arrives.
func (w *Watcher) interval() time.Duration {
	if w.complete {
		return recheckInterval
	}
	paths := 0
	for _, set := range w.sets {
		paths += len(set.stamps) + len(set.identities)
	}
	return min(max(time.Duration(paths)*pollIntervalPerPath, minPollInterval), maxPollInterval)
}

// hint schedules a wake-up. It may be called from any goroutine.
func (w *Watcher) hint() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.hinted {
		return
	}
	w.hinted = true
	now := time.Now()
	if w.hintDue.Before(now) { // Otherwise Watch cancelled the last wake-up, and this one takes its place.
		w.hintDue = now.Add(max(eventDelay, minEventInterval-now.Sub(w.hintDue)))
	}
	w.timer.Reset(w.hintDue.Sub(now))
}

// Close releases the watcher's resources.
func (w *Watcher) Close() { w.Watch() }
