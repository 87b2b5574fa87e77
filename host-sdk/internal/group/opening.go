package group

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/tierhost/tierhost/plugin"
)

const (
	// placeTimeout is how long an app waits for a place while all the open ones are busy.
	placeTimeout = 10 * time.Second
	placeRetry   = 10 * time.Millisecond
	// failureMemory is how long the calls of an app that could not be opened get that error without another try.
	failureMemory = time.Second
	// afterClosingDelay keeps an app's inspection from slowing the start of the one that took its place.
	afterClosingDelay = 300 * time.Millisecond
	// closeTimeout bounds the closing of an idle app, which has at most a live op to finish.
	closeTimeout = 10 * time.Second
)

var errNoPlace = plugin.Errorf(plugin.CodeUnavailable,
	"the app cannot be opened, because all the open ones are busy; retry, or raise host.max_open_apps")

// An attempt is one try to open an app.
type attempt struct {
	err     error
	endedAt time.Time
}

// beginOpening is called with the mutex held.
func (g *Group[A]) beginOpening(e *entry[A]) {
	e.phase, e.opened = opening, &attempt{}
	e.stopTimer()
	e.work.Go(func() {
		openApp, prepareErr := e.app.Prepare(e.ctx)
		var openErr error
		if prepareErr == nil {
			openErr = g.openInPlace(e, openApp)
		}
		g.endOpening(e, prepareErr, openErr)
	})
}

// openInPlace closes another app, if it must, while this one opens.
func (g *Group[A]) openInPlace(e *entry[A], openApp func(context.Context) error) error {
	evicted, err := g.takePlace(e.ctx)
	if err != nil {
		return err
	}
	if err = openApp(e.ctx); evicted != nil {
		<-evicted
	}
	if err != nil {
		g.freePlace()
	}
	return err
}

func (g *Group[A]) endOpening(e *entry[A], prepareErr, openErr error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	defer g.changed.Notify()
	err, before := cmp.Or(prepareErr, openErr), e.failure()
	e.opened.err, e.opened.endedAt = err, time.Now()
	e.inspectErr, e.openErr = prepareErr, openErr
	switch {
	case err == nil:
		e.phase, e.usedAt, e.files = open, time.Now(), nil
		e.setTimer(g.config.IdleTimeout)
		g.filesChanged.Notify()
		g.config.Log.Info("opened", "app", e.name)
		return
	case errors.Is(err, errNoPlace):
		e.openErr = nil // It is not this app's fault.
	default:
		g.logFailure(e, before, err)
		if openErr != nil {
			e.restsUntil = time.Now().Add(failedRetry)
		}
	}
	e.phase = closed
	e.setTimer(failureMemory)
}

func (g *Group[A]) logFailure(e *entry[A], before, err error) {
	if e.ctx.Err() == nil && (before == nil || before.Error() != err.Error()) {
		g.config.Log.Error("the app has failed: "+err.Error(), "app", e.name)
	}
}

// takePlace takes a free place, or that of the app that has been idle longest. evicted is closed once that app is.
func (g *Group[A]) takePlace(ctx context.Context) (evicted <-chan struct{}, err error) {
	ctx, cancel := context.WithTimeoutCause(ctx, placeTimeout, errNoPlace)
	defer cancel()
	for {
		if evicted, ok := g.tryPlace(); ok {
			return evicted, nil
		}
		select {
		case <-time.After(placeRetry): // Nothing announces the end of background work.
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
}

func (g *Group[A]) tryPlace() (evicted <-chan struct{}, ok bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.places < g.config.MaxOpen {
		g.places++
		return nil, true
	}
	var unused []*entry[A]
	for _, e := range g.entries {
		if e.phase == open && e.users == 0 && e.ctx.Err() == nil {
			unused = append(unused, e)
		}
	}
	// An app that someone is watching would be opened again at once, so it goes last.
	slices.SortFunc(unused, func(a, b *entry[A]) int {
		return cmp.Or(min(a.streams, 1)-min(b.streams, 1), a.idleSince().Compare(b.idleSince()))
	})
	for _, e := range unused {
		if e.app.StopIfIdle() {
			done := make(chan struct{})
			g.beginClosing(e, "its place is needed", func() { close(done) })
			return done, true
		}
	}
	return nil, false
}

func (g *Group[A]) freePlace() {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.places--
}

func (e *entry[A]) idleSince() time.Time {
	if worked := e.app.LastWork(); worked.After(e.usedAt) {
		return worked
	}
	return e.usedAt
}

// closeIfIdle is called with the mutex held.
func (g *Group[A]) closeIfIdle(e *entry[A]) {
	left := g.config.IdleTimeout - time.Since(e.idleSince())
	if left <= 0 && e.users+e.streams == 0 && e.app.StopIfIdle() {
		g.beginClosing(e, "it is idle", g.freePlace)
		return
	}
	e.setTimer(max(left, min(g.config.IdleTimeout, time.Second)))
}

// beginClosing is called with the mutex held. passOnPlace is called once the app is closed.
func (g *Group[A]) beginClosing(e *entry[A], reason string, passOnPlace func()) {
	e.phase = closing
	e.stopTimer()
	e.work.Go(func() {
		defer passOnPlace()
		ctx, cancel := context.WithTimeout(context.Background(), closeTimeout)
		defer cancel()
		e.app.Close(ctx)
		g.config.Log.Info("closed, as "+reason, "app", e.name)

		g.mu.Lock()
		defer g.mu.Unlock()
		e.phase = closed
		e.setTimer(afterClosingDelay)
		g.changed.Notify()
	})
}
