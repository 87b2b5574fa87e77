package group

import (
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/tierhost/tierhost/host-sdk/internal/base/watch"
)

const (
	maxWakers     = 2
	maxInspectors = 16
	maxLookers    = 16
	// changeDelay lets the changes of a closed app share an inspection, and a host that has it open go first.
	changeDelay = 100 * time.Millisecond
	// recheckInterval is how often one closed app is inspected unasked, in case an announcement was lost.
	recheckInterval = 5 * time.Second
	// failedRetry is how soon an app is tried again that could not be opened or inspected, or did not get on with its work.
	failedRetry = 15 * time.Second
	// An app that was opened for its work keeps its place until that has begun, for up to settleTimeout.
	settleTimeout = 2 * time.Second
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
		e.work.Go(func() { g.inspect(e) })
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

// inspect begins whatever is due for a closed app, and sets its timer for the rest.
func (g *Group[A]) inspect(e *entry[A]) {
	if g.inspectors.Acquire(e.ctx, 1) != nil {
		return
	}
	outlook, files, err := e.app.Inspect(e.ctx)
	g.inspectors.Release(1)
	g.mu.Lock()
	defer g.mu.Unlock()
	wasOutdated := e.isOutdated
	e.isInspecting, e.isOutdated = false, false
	if e.phase != closed || e.ctx.Err() != nil {
		return // It is inspected again when it is closed.
	}
	if e.files == nil || e.files.Changed() {
		e.files = files
		g.filesChanged.Notify()
	}
	if wasOutdated {
		e.setTimer(changeDelay)
	}
	if err != nil {
		g.logFailure(e, e.failure(), err)
		e.inspectErr = err
		e.setTimer(failedRetry)
		return
	}
	e.inspectErr = nil
	if rest := time.Until(e.restsUntil); rest > 0 {
		e.setTimer(rest)
		return
	}
	e.openErr = nil // Otherwise a load balancer would never send the call that tries it again.
	if !e.isWaking && e.isDue(outlook.WorkAt) {
		g.beginWaking(e)
	}
	if !e.isLooking && !e.isWaking && e.isDue(outlook.BranchAt) {
		e.isLooking = true
		e.work.Go(func() { g.lookAtBranch(e) })
	}
}

func hasCome(at time.Time) bool { return !at.IsZero() && !at.After(time.Now()) }

// isDue reports whether a time has come, and otherwise sets the timer for it.
func (e *entry[A]) isDue(at time.Time) bool {
	if hasCome(at) {
		return true
	}
	if !at.IsZero() {
		e.setTimer(time.Until(at))
	}
	return false
}

// lookAtBranch is apart from the inspections, so that a repository that does not answer delays no schedule.
func (g *Group[A]) lookAtBranch(e *entry[A]) {
	if g.lookers.Acquire(e.ctx, 1) != nil {
		return
	}
	needsBuild, err := e.app.LookAtBranch(e.ctx)
	g.lookers.Release(1)
	g.mu.Lock()
	defer g.mu.Unlock()
	e.isLooking = false
	switch {
	case e.phase != closed || e.ctx.Err() != nil:
	case err != nil:
		e.setTimer(failedRetry)
	case needsBuild && !e.isWaking:
		g.beginWaking(e)
	default:
		e.setTimer(changeDelay)
	}
}

// beginWaking is called with the mutex held.
func (g *Group[A]) beginWaking(e *entry[A]) {
	e.isWaking = true
	e.work.Go(func() {
		isStuck := g.wake(e)
		g.mu.Lock()
		defer g.mu.Unlock()
		e.isWaking = false
		if isStuck {
			e.restsUntil = time.Now().Add(failedRetry)
		}
		if e.phase == closed {
			e.setTimer(0)
		}
	})
}

// wake opens an app, and keeps it open until its work has begun. It reports whether the app is at fault if that fails.
func (g *Group[A]) wake(e *entry[A]) (isStuck bool) {
	if g.wakers.Acquire(e.ctx, 1) != nil {
		return false
	}
	use, err := g.Use(e.ctx, e.name)
	g.wakers.Release(1)
	if err != nil {
		return !errors.Is(err, errNoPlace)
	}
	defer use.Release()
	for deadline := time.Now().Add(settleTimeout); time.Now().Before(deadline); {
		select {
		case <-time.After(settleRetry):
		case <-e.ctx.Done():
			return false
		}
		if outlook, _, err := e.app.Inspect(e.ctx); err != nil || !hasCome(outlook.WorkAt) && !hasCome(outlook.BranchAt) {
			return err != nil
		}
	}
	return time.Since(e.app.LastWork()) >= settleTimeout // Runs that wait behind others are no fault.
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
