// Package effect makes sure that something an op does happens once, however often its step is attempted.
// It knows nothing of what an effect is. A capability describes one as an [Effect], and [Perform] takes
// it through these stages:
//
//   - reconcile: compare it with what earlier attempts recorded in its place
//   - approve:   wait for a person, if the effect asks for that
//   - admit:     refuse it if the run is stopping, and otherwise store that it is about to happen
//   - perform:   do it
//   - record:    store what came of it
//
// The first three share one transaction. For an effect inside the database, all five do.
package effect

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/tierhost/tierhost/plugin"
	"github.com/tierhost/tierhost/records/database"
	"github.com/tierhost/tierhost/records/runs"
)

// An Effect is something that an op asks the host to do. It has either Apply or Send.
type Effect struct {
	// Name says what the effect is aimed at. Within a step, effects with Apply are matched to those of
	// earlier attempts by name and then by order. Effects with Send are matched by order, or see AnyOrder.
	Name string

	// Apply performs an effect inside the database, and returns its answer.
	Apply func(tx database.Tx) ([]byte, error)
	// Pools are those whose records Apply reads or writes.
	Pools []database.Area

	// Send performs an effect outside the database, once. key stays the same until the service refuses it.
	// The fields below it apply only with Send, or with NeedsApproval.
	Send func(ctx context.Context, key string) Result
	// Label names the effect in messages, as in `template "pay"`.
	Label string
	// Fingerprint is equal for two requests exactly if they are the same request.
	Fingerprint string
	// AnyOrder is for effects that an op may make side by side. They are matched by fingerprint first.
	AnyOrder bool
	// ClientKey, if set, is the op's own name for the effect. One with the same name is a repeat, whatever came of the first.
	ClientKey string
	// Description is the JSON that is shown to a person. It holds no secret.
	Description string
	// ReadOnly says that the effect changes nothing. Such an effect comes here only for its approval.
	ReadOnly bool
	// KeyWindow is how long after the first Send it is harmless to send it again under the same key.
	KeyWindow     time.Duration
	NeedsApproval bool
	// NeedsOwnApproval says that an earlier approval for the whole run does not cover it.
	NeedsOwnApproval bool
	// NotReady, if not nil, is why it cannot be sent now. An answer that is on record is still returned.
	NotReady error

	approvedForRun bool
}

// A Result is what came of one Send.
type Result struct {
	State  string // runs.Applied, runs.NotApplied or runs.InDoubt.
	Answer []byte // For the op, unless Err is set. It is empty if the op has had it in pieces, and it is too long to keep.
	Err    error
	// Refused says that the service answered no. It may repeat that answer for as long as it remembers the key.
	Refused bool
}

// A Record is what is stored about an effect.
type Record = runs.Write

// A Verdict is the decision on one attempt at an effect.
type Verdict int

// The verdicts.
const (
	Proceed Verdict = iota // Perform it.
	Reuse                  // An earlier attempt performed it; return that answer.
	Hold                   // A person must approve or review it first.
	Deny                   // A person has refused it, or has not answered in time.
)

// A Decider rules on an effect and updates its record. stopping says that the run may start nothing new.
type Decider func(tx database.Tx, record *Record, stopping bool) (Verdict, error)

// A Scope stores the effects of a step, or of a run that has no steps.
type Scope interface {
	// Admit finds the record in the effect's place, or makes an empty one. In one transaction it calls decide,
	// and stores the record unless that fails. For the verdict Hold it suspends the step and returns an error.
	Admit(ctx context.Context, e *Effect, decide Decider) (*Record, Verdict, error)
	// Record stores the result of Send. It is called exactly once for each Proceed of an effect with Send.
	// mayRepeat says that the op has not learned of a success, so the same request from it is a repeat.
	Record(ctx context.Context, e *Effect, record *Record, mayRepeat bool) error
	// Begin is for outside work that keeps a record of its own, and that is harmless to repeat, such as a model call.
	// It stores that record with admit, unless the run is stopping. If it succeeds, call end when the work is over.
	Begin(ctx context.Context, admit func(database.Tx) error) (end func(), err error)
}

// ErrStopping refuses an effect of a run that has been told to stop.
var ErrStopping = plugin.Errorf(plugin.CodeConflict, "the run is stopping, and starts nothing new")

// Perform takes an effect through the pipeline, and returns the answer for the op.
func Perform(ctx context.Context, scope Scope, e *Effect, now time.Time) ([]byte, error) {
	var wasInDoubt bool
	record, verdict, err := scope.Admit(ctx, e, func(tx database.Tx, record *Record, stopping bool) (Verdict, error) {
		wasInDoubt = record.State == runs.InDoubt || lacksAnswer(record, e)
		if e.NeedsApproval && !e.NeedsOwnApproval {
			var err error
			if e.approvedForRun, err = runs.IsApprovedForRun(tx, record.RunID, e.Name); err != nil {
				return 0, err
			}
		}
		next := *record // The transaction may be tried again, so a failure leaves the record as it was.
		verdict, err := decide(&next, e, stopping, now)
		if err == nil && verdict == Proceed && e.Apply != nil {
			var answer []byte
			answer, err = e.Apply(tx)
			next.State, next.Answer = runs.Applied, string(answer)
		}
		if verdict == Proceed && e.Send != nil && !e.ReadOnly {
			tx.SyncOnCommit() // If a power cut took the record, the next attempt would send it again.
		}
		if err == nil {
			*record = next
		}
		return verdict, err
	})
	switch {
	case err != nil:
		return nil, err
	case verdict == Deny:
		return nil, AsDenial(plugin.Errorf(plugin.CodeForbidden,
			"the request of %s was not approved (%s)", e.Label, record.Approval))
	case verdict == Reuse || e.Apply != nil:
		return []byte(record.Answer), nil
	}

	result := e.Send(ctx, key(record))
	if result.State == runs.Applied {
		record.State, record.Answer = runs.Applied, string(result.Answer)
	} else if !wasInDoubt { // A failure of this attempt says nothing about an earlier one.
		record.State = result.State
		if result.Refused {
			record.SpentKeys++
		}
	}
	// The effect may have happened, so its result is stored even if the op is being killed.
	mayRepeat := record.State != runs.Applied || ctx.Err() != nil
	if err := scope.Record(context.WithoutCancel(ctx), e, record, mayRepeat); err != nil {
		return nil, err
	}
	return result.Answer, result.Err
}

// key returns the idempotency key of a record. It includes the fingerprint, because services refuse
// a different request under a key that they have seen.
func key(r *Record) string {
	first := fmt.Sprintf("%s-%d-%d-%.8s", r.RunID, r.Step, r.Ordinal, r.Fingerprint)
	if r.SpentKeys == 0 {
		return first
	}
	return fmt.Sprintf("%s-%d", first, r.SpentKeys)
}

type denial struct{ error }

func (d denial) Unwrap() error { return d.error }

// AsDenial marks an error as final, such as a person's refusal, so that it does not cause a step to be retried.
func AsDenial(err error) error { return denial{err} }

// IsDenial reports whether [AsDenial] has marked an error.
func IsDenial(err error) bool {
	_, ok := errors.AsType[denial](err)
	return ok
}
