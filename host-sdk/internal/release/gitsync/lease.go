package gitsync

import (
	"context"
	"crypto/rand"
	"errors"
	"sync"
	"time"

	"github.com/tierhost/tierhost/plugin"
	"github.com/tierhost/tierhost/records/releases"
)

// leaseDuration is how long the other hosts wait for one that has died while it was building.
const leaseDuration = 20 * time.Second

var errLeaseLost = plugin.Errorf(plugin.CodeConflict, "the link was changed during the build, or another host took over")

// A turn is one host's right to look at the branch and to build.
type turn struct {
	releases.Link // As it was when the turn began, and as it is to be stored when it ends.
}

// held wraps a change so that it applies only while the turn lasts.
func (t *turn) held(change func(*releases.Link)) func(*releases.Link) error {
	return func(stored *releases.Link) error {
		if stored.Holder != t.Holder {
			return errLeaseLost
		}
		change(stored)
		return nil
	}
}

// takeTurn calls work if no other host has a turn and isDue agrees. It reports whether it has.
func (s *Syncer) takeTurn(ctx context.Context, isDue func(releases.Link) bool, work func(context.Context, *turn)) (bool, error) {
	var t *turn
	err := s.update(ctx, func(link *releases.Link) error {
		t = nil
		now := s.DB.Now()
		if link.Repo == "" {
			return errNotLinked
		}
		if link.HeldUntil <= now.UnixMilli() && isDue(*link) {
			link.Holder, link.HeldUntil, link.IsPushed = rand.Text(), now.Add(leaseDuration).UnixMilli(), false
			t = &turn{*link}
		}
		return nil
	})
	if err != nil || t == nil {
		return false, err
	}

	working, stop := context.WithCancelCause(ctx)
	var renewer sync.WaitGroup
	renewer.Go(func() { stop(s.renew(working, t)) })
	work(working, t)
	wasCutOff := working.Err() != nil
	stop(nil)
	renewer.Wait()

	err = s.update(context.WithoutCancel(ctx), t.held(func(link *releases.Link) {
		link.Holder, link.HeldUntil = "", 0
		link.IsPushed = link.IsPushed || t.IsPushed || wasCutOff
		if !wasCutOff {
			link.CheckedAt, link.Failed, link.Problem = t.CheckedAt, t.Failed, t.Problem
		}
	}))
	if errors.Is(err, errLeaseLost) {
		err = nil
	}
	return true, err
}

// renew keeps a turn until ctx ends or the turn is lost. An outage does not end it, since storing a release checks it again.
func (s *Syncer) renew(ctx context.Context, t *turn) error {
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(leaseDuration / 4):
		}
		err := s.update(ctx, t.held(func(link *releases.Link) { link.HeldUntil = s.DB.Now().Add(leaseDuration).UnixMilli() }))
		if errors.Is(err, errLeaseLost) {
			return err
		}
	}
}
