package group

import (
	"cmp"
	"context"
	"time"
)

// A Use keeps an app open.
type Use[A App] struct {
	App A

	group    *Group[A]
	entry    *entry[A]
	isStream bool
	isSilent bool // It does not count as a recent use.
	isOver   bool
}

// Use opens an app if it is closed, and keeps it open until the result is released.
func (g *Group[A]) Use(ctx context.Context, name string) (*Use[A], error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	e := g.entries[name]
	if e == nil {
		return nil, cmp.Or(g.Err(), NotFound(name))
	}
	// It counts from now, so that the app cannot be closed again between its opening and this use.
	e.users++
	if err := g.awaitOpen(ctx, e); err != nil {
		e.users--
		return nil, err
	}
	return &Use[A]{App: e.app, group: g, entry: e}, nil
}

// awaitOpen is called with the mutex held, and lets go of it while it waits.
func (g *Group[A]) awaitOpen(ctx context.Context, e *entry[A]) error {
	var awaited *attempt
	for {
		switch {
		case e.ctx.Err() != nil:
			return cmp.Or(g.Err(), NotFound(e.name))
		case e.phase == open:
			return nil
		case awaited != nil && awaited.err != nil:
			return awaited.err
		case ctx.Err() != nil:
			return context.Cause(ctx)
		case e.phase == closed && e.openErr != nil && time.Since(e.opened.endedAt) < failureMemory:
			return e.opened.err
		case e.phase == closed:
			g.beginOpening(e)
		}
		if e.phase == opening {
			awaited = e.opened
		}
		changed := g.changed.Next()
		g.mu.Unlock()
		select {
		case <-changed:
		case <-ctx.Done():
		case <-e.ctx.Done():
		}
		g.mu.Lock()
	}
}

// UseIfOpen is like [Group.Use], but does not put off the app's closing. For a closed app it returns nil, and why the
// app has failed if it has.
func (g *Group[A]) UseIfOpen(name string) (*Use[A], error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	switch e := g.entries[name]; {
	case e == nil:
		return nil, cmp.Or(g.Err(), NotFound(name))
	case e.phase != open:
		return nil, e.failure()
	default:
		e.users++
		return &Use[A]{App: e.app, group: g, entry: e, isSilent: true}, nil
	}
}

// BecomeStream lets the app be closed if another needs its place, but still not for being idle.
func (u *Use[A]) BecomeStream() {
	u.group.mu.Lock()
	defer u.group.mu.Unlock()
	if !u.isStream && !u.isOver {
		u.isStream, u.entry.usedAt = true, time.Now()
		u.entry.users--
		u.entry.streams++
	}
}

// Release ends the use.
func (u *Use[A]) Release() {
	u.group.mu.Lock()
	defer u.group.mu.Unlock()
	u.isOver = true
	if u.isStream {
		u.entry.streams--
	} else {
		u.entry.users--
	}
	if !u.isSilent {
		u.entry.usedAt = time.Now()
	}
}
