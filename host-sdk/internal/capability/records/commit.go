package records

import (
	"context"
	"math/rand/v2"
	"time"

	"github.com/tierhost/tierhost/host-sdk/internal/broker"
	"github.com/tierhost/tierhost/host-sdk/internal/effect"
	"github.com/tierhost/tierhost/plugin"
	"github.com/tierhost/tierhost/records"
	"github.com/tierhost/tierhost/records/database"
)

// After a conflict a transaction waits for a random time, up to a bound that doubles, so that rivals take turns.
const (
	firstBackoff = time.Millisecond
	maxDoublings = 6
)

var errStaleReads = plugin.Errorf(plugin.CodeConflict, "what the transaction read has changed")

// end answers tx_end, which says that the function has returned or thrown. The answer says whether to run it again.
func (h handlers) end(ctx context.Context, call *broker.Call) ([]byte, error) {
	all := broker.StateOf[transactions](call)
	all.mu.Lock()
	t, id, err := all.find(call)
	delete(all.open, id)
	all.mu.Unlock()
	if err != nil {
		return nil, err
	}
	if holds, err := h.settle(ctx, call, t); holds || err != nil {
		return []byte(`{"retry":false}`), err
	}

	t.conflicts++
	if limit := call.Settings.Limits.TransactionAttempts; t.conflicts >= limit {
		return nil, plugin.Errorf(plugin.CodeConflict, "other calls changed what the transaction read %d times in a row "+
			"(limits.transaction_attempts), and nothing was written; have it read less, or try again", limit)
	}
	call.Refund(t.calls)
	select {
	case <-time.After(rand.N(firstBackoff << min(t.conflicts-1, maxDoublings))):
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
	all.mu.Lock()
	defer all.mu.Unlock()
	t.attempt, all.open[id] = attempt{}, t
	return []byte(`{"retry":true}`), nil
}

// settle reports whether what the function read is still true. If so, and if it returned, its writes are stored.
// A function that threw is checked too, since it may have thrown only because it saw half of another's writes.
func (h handlers) settle(ctx context.Context, call *broker.Call, t *transaction) (holds bool, err error) {
	threw := string(call.Args.Value("threw")) == "true"
	if !threw && (call.InStep() || !t.draft.IsEmpty()) {
		return h.commit(ctx, call, t)
	}
	if t.log.Len() <= 1 {
		return true, nil
	}
	err = h.db.Read(func(tx database.Tx) (err error) {
		holds, err = t.log.StillHolds(ctx, tx)
		return err
	})
	return holds, err
}

// commit checks the reads and stores the writes while it is the only writer of their pools. That moment is the
// transaction's place in the serial order. In a step, the journal gets the result in the same commit.
func (h handlers) commit(ctx context.Context, call *broker.Call, t *transaction) (committed bool, err error) {
	result, limits := call.Args.Value("value"), &call.Settings.Limits
	if int64(len(result)) > limits.BodyBytes {
		return false, plugin.Errorf(plugin.CodePayloadTooLarge,
			"a step records its transaction's result, and this one is over limits.body_bytes (%d); return less", limits.BodyBytes)
	}
	isStale := false
	_, err = call.Perform(ctx, &effect.Effect{Name: t.effectName, Pools: t.pools, Apply: func(tx database.Tx) ([]byte, error) {
		switch holds, err := t.log.StillHolds(ctx, tx); {
		case err != nil:
			return nil, err
		case !holds:
			isStale = true
			return nil, errStaleReads
		}
		return result, t.draft.Store(tx, func(c records.Collection) records.Limits { return Limits(c, limits) })
	}})
	if isStale {
		return false, nil
	}
	return err == nil, err
}
