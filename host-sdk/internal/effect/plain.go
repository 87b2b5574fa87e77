package effect

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/hashicorp/go-hclog"

	"github.com/tierhost/tierhost/host-sdk/internal/base/errcode"
	"github.com/tierhost/tierhost/records/database"
	"github.com/tierhost/tierhost/records/runs"
)

// maxPlainRecords is how many records a plain run keeps, besides those that are in doubt.
const maxPlainRecords = 1000

// A PlainScope is the [Scope] of a run that is not durable. Such a run executes only once, so its records
// mostly just tell people what happened. A step's scope is in package journal.
//
// SDKs repeat a failed request by themselves. If it has an idempotency key, the repeat gets the same record and key.
type PlainScope struct {
	DB        *database.DB
	Log       hclog.Logger
	RunID, Op string
	Lease     *runs.Lease // nil for a sync call.

	ordinals atomic.Int64

	mu     sync.Mutex
	failed []Record // The latest writes that have not succeeded, and have not been repeated yet.
}

// Admit implements [Scope].
func (s *PlainScope) Admit(ctx context.Context, e *Effect, decide Decider) (*Record, Verdict, error) {
	if e.NeedsApproval {
		return nil, Deny, errcode.BadRequest(
			`the %s needs approval, which only a step can wait for; declare %q with "durable": true, and use ctx.step`,
			e.Label, s.Op)
	}
	earlier, isRepeat := s.takeFailed(e)
	var record Record
	var verdict Verdict
	err := s.write(ctx, func(tx database.Tx, stopping bool) (err error) {
		record = earlier
		verdict, err = decide(tx, &record, stopping)
		if verdict == Hold { // The service has forgotten the key, and no person can be asked.
			record = Record{RunID: s.RunID, State: runs.NotApplied}
			verdict, err = decide(tx, &record, stopping)
		}
		if err != nil || e.Send == nil {
			return err
		}
		if record.Ordinal == 0 {
			record.Ordinal = int(s.ordinals.Add(1))
		}
		return runs.PutWrite(tx, &record)
	})
	if err != nil && isRepeat {
		s.noteFailed(earlier)
	}
	return &record, verdict, err
}

// takeFailed returns the record of the failed write that an effect repeats, or else a new one.
func (s *PlainScope) takeFailed(e *Effect) (_ Record, found bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	i := slices.IndexFunc(s.failed, func(r Record) bool { return e.KeyWindow > 0 && r.Fingerprint == e.Fingerprint })
	if i < 0 {
		return Record{RunID: s.RunID, State: runs.NotApplied}, false
	}
	record := s.failed[i]
	s.failed = slices.Delete(s.failed, i, i+1)
	return record, true
}

func (s *PlainScope) noteFailed(record Record) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.failed = append(s.failed[max(0, len(s.failed)+1-maxPlainRecords):], record)
}

// Record implements [Scope]. If it cannot store the result, the record stays in doubt, and the op still gets its answer.
func (s *PlainScope) Record(ctx context.Context, record *Record) error {
	stored := *record
	stored.Answer = "" // No later attempt will need it.
	if stored.State != runs.Applied {
		s.noteFailed(stored)
	}
	err := s.write(ctx, func(tx database.Tx, _ bool) error {
		if stored.Ordinal > maxPlainRecords && stored.State != runs.InDoubt {
			return runs.DeleteWrite(tx, &stored)
		}
		return runs.PutWrite(tx, &stored)
	})
	if err != nil {
		s.Log.Error("cannot store the result of a write, which stays in doubt", "run", s.RunID, "error", err)
	}
	return nil
}

func (s *PlainScope) write(ctx context.Context, fn func(tx database.Tx, stopping bool) error) error {
	// The lease is checked here, so the guard that would check it is not needed.
	return s.DB.Write(database.WithGuard(ctx, nil), func(tx database.Tx) (err error) {
		stopping := false
		if s.Lease != nil {
			if stopping, err = s.Lease.Hold(tx); err != nil {
				return err
			}
		}
		return fn(tx, stopping)
	})
}
