package effect

import (
	"context"
	"sync/atomic"

	"github.com/hashicorp/go-hclog"

	"github.com/tierhost/tierhost/host-sdk/internal/base/errcode"
	"github.com/tierhost/tierhost/records/database"
	"github.com/tierhost/tierhost/records/runs"
)

// maxPlainRecords is how many records a plain run keeps, besides those that are in doubt.
const maxPlainRecords = 1000

// A PlainScope is the [Scope] of a run that is not durable. Such a run executes only once, so every
// effect is new, and its record only tells people what happened. A step's scope is in package journal.
type PlainScope struct {
	DB        *database.DB
	Log       hclog.Logger
	RunID, Op string
	Lease     *runs.Lease // nil for a sync call.

	ordinals atomic.Int64
}

// Admit implements [Scope].
func (s *PlainScope) Admit(ctx context.Context, e *Effect, decide Decider) (*Record, Verdict, error) {
	if e.NeedsApproval {
		return nil, Deny, errcode.BadRequest(
			`the %s needs approval, which only a step can wait for; declare %q with "durable": true, and use ctx.step`,
			e.Label, s.Op)
	}
	record := &Record{RunID: s.RunID, State: runs.NotApplied}
	var verdict Verdict
	err := s.write(ctx, func(tx database.Tx, stopping bool) (err error) {
		verdict, err = decide(tx, record, stopping)
		if err != nil || e.Send == nil {
			return err
		}
		record.Ordinal = int(s.ordinals.Add(1))
		return runs.PutWrite(tx, record)
	})
	return record, verdict, err
}

// Record implements [Scope]. If it cannot store the result, the record stays in doubt, and the op still gets its answer.
func (s *PlainScope) Record(ctx context.Context, record *Record) error {
	stored := *record
	stored.Answer = "" // No later attempt will need it.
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
