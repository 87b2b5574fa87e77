package group

import (
	"maps"
	"slices"
	"time"

	"github.com/tierhost/tierhost/host-sdk/internal/base/watch"
)

const (
	maxWakers = 2
	// changeDelay lets the changes of a closed app share an inspection, and a host that has it open go first.
	changeDelay = 100 * time.Millisecond
	// recheckInterval is how often one closed app is inspected unasked, in case an announcement was lost.
	recheckInterval = 5 * time.Second
	// failedRetry is how often an app that has work and cannot be opened is tried, or one that cannot be inspected.
	failedRetry = 30 * time.Second
	// An app that was opened for its work keeps its place until that has begun, for up to settleTimeout.
	settleTimeout = 5 * time.Second
	settleRetry   = 25 * time.Millisecond
)

// setTimer never postpones the timer. Like stopTimer, it is called with the mutex held.
func (e *entry[A]) setTimer(wait time.Duration) {
	if due := time.Now().Add(wait); e.ctx.Err() == nil && (e.timerDue.IsZero() || due.Before(e.timerDue)) {
		e.timerDue = due
		e.timer.Reset(wait)
	}
}

func (e *entry[A]) stopTimer() {
	e.timerDue = time.Time{}
	e.timer.Stop()
}

func (g *Group[A]) onTimer(e *entry[A]) {
	g.mu.Lock()
	defer g.mu.Unlock()
	e.timerDue = time.Time{}
	switch {
	case e.ctx.Err() != nil:
	case e.phase == open:
		g.closeIfIdle(e)
	case e.phase == closed && e.isInspecting:
		e.isOutdated = true
	case e.phase == closed:
		e.isInspecting = true
		e.work.Go(func() { g.inspect(e, true) })
	}
}

// Changed says that an app may have new work. It does not block.
func (g *Group[A]) Changed(name string) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if e := g.entries[name]; e != nil && e.phase == closed {
		e.setTimer(changeDelay)
	}
}

// inspect opens a closed app if it has work, and otherwise sets its timer.
func (g *Group[A]) inspect(e *entry[A], askGit bool) {
	outlook, files, err := e.app.Inspect(e.ctx, askGit)
	g.mu.Lock()
	defer g.mu.Unlock()
	wasOutdated := e.isOutdated
	e.isInspecting, e.isOutdated = false, false
	if e.phase != closed || e.ctx.Err() != nil {
		return // It is inspected again when it is closed.
	}
	if err != nil {
		g.logFailure(e, e.failure(), err)
	}
	if e.inspectErr = err; e.files == nil || e.files.Changed() {
		e.files = files
		g.filesChanged.Notify()
	}
	if wasOutdated {
		e.setTimer(changeDelay)
	}
	switch {
	case err != nil, outlook.IsDue && e.openErr != nil && time.Since(e.opened.endedAt) < failedRetry:
		e.setTimer(failedRetry)
	case outlook.IsDue:
		e.isInspecting = true
		e.work.Go(func() { g.wake(e) })
	case !outlook.Next.IsZero():
		e.setTimer(time.Until(outlook.Next))
	}
}

// wake opens an app for its background work.
func (g *Group[A]) wake(e *entry[A]) {
	defer func() {
		g.mu.Lock()
		defer g.mu.Unlock()
		if e.isInspecting, e.isOutdated = false, false; e.phase == closed {
			e.setTimer(failureMemory)
		}
	}()
	if g.wakers.Acquire(e.ctx, 1) != nil {
		return
	}
	use, err := g.Use(e.ctx, e.name)
	g.wakers.Release(1)
	if err != nil {
		return
	}
	defer use.Release()
	for deadline := time.Now().Add(settleTimeout); time.Now().Before(deadline); {
		select {
		case <-time.After(settleRetry):
		case <-e.ctx.Done():
			return
		}
		outlook, _, err := e.app.Inspect(e.ctx, false)
		if isDue := outlook.IsDue || !outlook.Next.IsZero() && !outlook.Next.After(time.Now()); !isDue || err != nil {
			return
		}
	}
}

// followFiles inspects a closed app when its files change. An open one follows them itself.
func (g *Group[A]) followFiles() {
	watcher := watch.NewWatcher()
	defer watcher.Close()
	for {
		replaced := g.filesChanged.Next()
		watcher.Watch(g.checkFiles()...)
		select {
		case <-watcher.C:
		case <-replaced:
		case <-g.ctx.Done():
			return
		}
		select {
		case <-time.After(changeDelay): // Each round looks at the files of all closed apps.
		case <-g.ctx.Done():
			return
		}
	}
}

// checkFiles returns the sets that have not changed.
func (g *Group[A]) checkFiles() (unchanged []*watch.Set) {
	sets := map[string]*watch.Set{}
	g.mu.Lock()
	for name, e := range g.entries {
		if e.files != nil {
			sets[name] = e.files
		}
	}
	g.mu.Unlock()
	for _, name := range slices.Sorted(maps.Keys(sets)) {
		if sets[name].Changed() {
			g.Changed(name)
		} else {
			unchanged = append(unchanged, sets[name])
		}
	}
	return unchanged
}

// recheckInTurn costs the same however many apps there are.
func (g *Group[A]) recheckInTurn() {
	ticker := time.NewTicker(recheckInterval)
	defer ticker.Stop()
	for turn := 0; ; turn++ {
		select {
		case <-ticker.C:
		case <-g.ctx.Done():
			return
		}
		if apps := g.List(); len(apps) > 0 {
			g.Changed(apps[turn%len(apps)].Name)
		}
	}
}
