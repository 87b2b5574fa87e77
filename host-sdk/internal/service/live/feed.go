package live

import (
	"context"
	"slices"

	"github.com/tierhost/tierhost/host-sdk/internal/app"
	"github.com/tierhost/tierhost/host-sdk/internal/app/config"
	"github.com/tierhost/tierhost/host-sdk/internal/base/errcode"
	"github.com/tierhost/tierhost/host-sdk/internal/parity"
	"github.com/tierhost/tierhost/host-sdk/internal/run"
	"github.com/tierhost/tierhost/host-sdk/internal/tier"
	"github.com/tierhost/tierhost/plugin"
)

// A Feed delivers the outcomes of one reader's watches, which the reader numbers. It is safe for concurrent use.
type Feed struct {
	hub    *Hub
	member string
	ready  chan struct{} // Has a value if unsent may not be empty.

	// The hub's lock guards these.
	watches map[int64]*watch // nil once the feed is closed.
	unsent  []*watch         // In the order in which they got an outcome.
}

type watch struct {
	id     int64
	feed   *Feed
	result *result
	unsent *Outcome
}

// An Update is the newest outcome of a watch.
type Update struct {
	Watch int64
	*Outcome
}

func notLive(op string) error {
	return errcode.BadRequest(`the op %q cannot be watched; declare it with "live": true in %s`, op, app.ManifestName)
}

// checkRoom refuses another watch, or another feed, if the host or the member has as many as it may.
func checkRoom(ofHost, ofMember int, limits *config.Limits) error {
	const message = "this %s has %d live watches (limits.%s); stop some, or raise the limit"
	switch {
	case ofHost >= limits.LiveWatchers:
		return plugin.Errorf(plugin.CodeRateLimited, message, "host", limits.LiveWatchers, "live_watchers")
	case ofMember >= limits.LiveWatchersPerMember:
		return plugin.Errorf(plugin.CodeRateLimited, message, "member", limits.LiveWatchersPerMember, "live_watchers_per_member")
	}
	return nil
}

func countDown(counts map[string]int, member string) {
	if counts[member]--; counts[member] == 0 {
		delete(counts, member)
	}
}

// Open returns a feed for a member. The caller must close it.
func (h *Hub) Open(member string) (*Feed, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if err := checkRoom(h.feeds, h.feedsByMember[member], &h.state().Settings.Limits); err != nil {
		return nil, err
	}
	h.feeds++
	h.feedsByMember[member]++
	return &Feed{hub: h, member: member, ready: make(chan struct{}, 1), watches: map[int64]*watch{}}, nil
}

// Watch starts a watch, in place of any with that number. It makes the checks of a call first.
func (f *Feed) Watch(state *app.State, id int64, op string, input []byte) error {
	f.Stop(id)
	input, err := run.CheckCall(state, run.CallRequest{Op: op, Member: f.member, Input: input})
	if err != nil {
		return err
	}
	if !state.Manifest.Ops[op].Live {
		return notLive(op)
	}
	if err := parity.Of(state.Settings).Check(parity.LiveOps); err != nil {
		return err
	}
	h, limits, k := f.hub, &state.Settings.Limits, key{op, f.member, string(input)}
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.closing.Err() != nil || f.watches == nil {
		return tier.ErrClosed
	}
	if err := checkRoom(h.watches, h.byMember[f.member], limits); err != nil {
		return err
	}
	r := h.results[k]
	if r == nil {
		if r, err = h.start(k); err != nil {
			return err
		}
	}
	w := &watch{id: id, feed: f, result: r}
	f.watches[id], r.watches[w], r.newcomers[w] = w, true, true
	h.watches++
	h.byMember[f.member]++
	r.wake()
	return nil
}

// Stop ends a watch, if there is one with that number.
func (f *Feed) Stop(id int64) {
	f.hub.mu.Lock()
	defer f.hub.mu.Unlock()
	if w := f.watches[id]; w != nil {
		f.unsent = slices.DeleteFunc(f.unsent, func(other *watch) bool { return other == w })
		w.remove()
	}
}

// Close ends all of the feed's watches. Call it once.
func (f *Feed) Close() {
	f.hub.mu.Lock()
	defer f.hub.mu.Unlock()
	for _, w := range f.watches {
		w.remove()
	}
	f.watches, f.unsent = nil, nil
	f.hub.feeds--
	countDown(f.hub.feedsByMember, f.member)
}

// remove is called with the hub's lock held.
func (w *watch) remove() {
	h, r := w.feed.hub, w.result
	delete(w.feed.watches, w.id)
	delete(r.watches, w)
	delete(r.newcomers, w)
	h.watches--
	countDown(h.byMember, r.member)
	if len(r.watches) == 0 {
		delete(h.results, r.key)
		r.stop()
	}
}

// send is called with the hub's lock held.
func (w *watch) send(outcome *Outcome) {
	if w.unsent == nil {
		w.feed.unsent = append(w.feed.unsent, w)
	}
	w.unsent = outcome
	select {
	case w.feed.ready <- struct{}{}:
	default:
	}
}

// Next waits for an update. It returns an error when ctx ends, or when the host shuts down.
func (f *Feed) Next(ctx context.Context) (Update, error) {
	for {
		if update, found := f.take(); found {
			return update, nil
		}
		select {
		case <-f.ready:
		case <-ctx.Done():
			return Update{}, context.Cause(ctx)
		case <-f.hub.closing.Done():
			return Update{}, tier.ErrClosed
		}
	}
}

func (f *Feed) take() (update Update, found bool) {
	f.hub.mu.Lock()
	defer f.hub.mu.Unlock()
	if len(f.unsent) == 0 {
		return update, false
	}
	w := f.unsent[0]
	update, f.unsent, w.unsent = Update{w.id, w.unsent}, f.unsent[1:], nil
	return update, true
}
