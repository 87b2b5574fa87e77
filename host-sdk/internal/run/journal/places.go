package journal

import (
	"context"
	"slices"
	"time"

	"github.com/tierhost/tierhost/host-sdk/internal/base/errcode"
	"github.com/tierhost/tierhost/host-sdk/internal/base/notify"
	"github.com/tierhost/tierhost/host-sdk/internal/effect"
	"github.com/tierhost/tierhost/records/runs"
)

// siblingWait is how long an unknown request waits for the others of its step to take their places.
const siblingWait = time.Second

// places gives each effect outside the database its ordinal within one attempt.
type places struct {
	taken     map[int]bool
	lastInRow int              // Every ordinal up to this one is taken.
	retryable map[string][]int // The ordinals of the effects that have not succeeded, by fingerprint.
	named     map[string]int   // By effect.Effect.ClientKey.
	// earlier holds the fingerprints that earlier attempts left in the places that are not taken yet.
	earlier map[int]string
	changed notify.Signal
}

// take returns an effect's place. A step that repeats a failed request by itself is making another attempt at that
// effect, not a second one, so it gets the same place.
func (p *places) take(e *effect.Effect) int {
	free, ordinal := p.retryable[e.Fingerprint], p.named[e.ClientKey]
	switch {
	case ordinal > 0:
	case len(free) > 0:
		ordinal = free[0]
	default:
		ordinal = p.takeFree(e.Fingerprint, e.AnyOrder)
	}
	if i := slices.Index(free, ordinal); i >= 0 {
		p.retryable[e.Fingerprint] = slices.Delete(free, i, i+1)
	}
	if p.named == nil {
		p.named = map[string]int{}
	}
	if e.ClientKey != "" {
		p.named[e.ClientKey] = ordinal
	}
	return ordinal
}

func (p *places) takeFree(fingerprint string, anyOrder bool) (ordinal int) {
	if anyOrder {
		ordinal = p.earlierPlace(fingerprint)
	}
	if ordinal == 0 {
		ordinal = p.lastInRow + 1
	}
	if p.taken == nil {
		p.taken = map[int]bool{}
	}
	p.taken[ordinal] = true
	for p.taken[p.lastInRow+1] {
		p.lastInRow++
	}
	delete(p.earlier, ordinal)
	p.changed.Notify()
	return ordinal
}

// earlierPlace returns the first free place that a request had in an earlier attempt, or else the first whose review
// was resolved for whichever request comes next. It returns 0 if there is neither.
func (p *places) earlierPlace(fingerprint string) int {
	for _, wanted := range []string{fingerprint, ""} {
		var found []int
		for ordinal, earlier := range p.earlier {
			if earlier == wanted {
				found = append(found, ordinal)
			}
		}
		if len(found) > 0 {
			return slices.Min(found)
		}
	}
	return 0
}

func (p *places) allowRetry(fingerprint string, ordinal int) {
	if p.retryable == nil {
		p.retryable = map[string][]int{}
	}
	p.retryable[fingerprint] = append(p.retryable[fingerprint], ordinal)
}

// isClear reports whether a request can take its place without displacing another one.
func (p *places) isClear(e *effect.Effect) bool {
	return len(p.earlier) == 0 || p.named[e.ClientKey] > 0 || len(p.retryable[e.Fingerprint]) > 0 || p.earlierPlace(e.Fingerprint) > 0
}

// awaitPlace holds back a request that no earlier attempt made, while requests that one did make have not come again.
// They may be on their way, beside this one. If they are not, this one takes the first free place, and differs.
//
// The caller holds the journal's lock, which is released during the wait.
func (a *attempt) awaitPlace(ctx context.Context, e *effect.Effect) error {
	j, p := a.journal, &a.places
	if p.earlier == nil {
		earlier, err := runs.Fingerprints(j.DB.Direct(), j.Run.ID, a.entry.Seq)
		if err != nil {
			return errcode.Add(err)
		}
		for ordinal := range p.taken {
			delete(earlier, ordinal)
		}
		p.earlier = earlier
	}
	for waiting := true; waiting && !p.isClear(e); {
		changed := p.changed.Next()
		j.mu.Unlock()
		select {
		case <-changed:
		case <-time.After(siblingWait):
			waiting = false
		case <-ctx.Done():
			waiting = false
		}
		j.mu.Lock()
	}
	return context.Cause(ctx)
}
