package jobs

import (
	"cmp"
	"context"
	"crypto/rand"
	"strings"
	"time"

	"github.com/tierhost/tierhost/host-sdk/internal/base/jsonobject"
	"github.com/tierhost/tierhost/host-sdk/internal/broker"
	"github.com/tierhost/tierhost/plugin"
	"github.com/tierhost/tierhost/records/database"
	"github.com/tierhost/tierhost/records/runs"
)

const (
	// approvalTime is how long silence may last before it denies.
	approvalTime = time.Hour
	// heldGrace is how long a step that is refused everything has to give up.
	heldGrace = time.Second
)

var errHeld = plugin.Errorf(plugin.CodeConflict, "the step waits for a person, and will run again after that")

// A ruling is what becomes of a step's write.
type ruling int

const (
	send ruling = iota
	answerAsBefore
	hold // For an approval or a review.
	deny
)

// loadWrites reads what an activation must know of the earlier ones' writes.
func (j *journal) loadWrites(tx database.Tx) (err error) {
	if j.writes, j.writeBytes, err = runs.WriteTotals(tx, j.a.Run.ID); err != nil || j.writes == 0 {
		return err
	}
	pending, err := runs.AwaitingApproval(tx, j.a.Run.ID)
	for _, w := range pending {
		j.heldUntil[w.Step] = w.ExpiresAt
	}
	return err
}

// Write implements broker.Journal.
func (j *journal) Write(ctx context.Context, args jsonobject.Object, o *broker.Outgoing) ([]byte, error) {
	w, decided, doubted, err := j.admit(ctx, args, o)
	if err != nil {
		return nil, err
	}
	if decided == answerAsBefore {
		return []byte(w.Answer), nil
	}
	// No lock is held meanwhile, so that the step's timeout can end it.
	answer, state, sendErr := o.Send(ctx, w)
	if state == runs.Applied {
		w.Answer = string(answer)
	}
	// A refusal says nothing of what an earlier attempt did.
	if state == runs.Applied || !doubted {
		w.State = state
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	if err := j.a.write(context.WithoutCancel(ctx), func(tx database.Tx, _ *runs.Run) error { return runs.PutWrite(tx, w) }); err != nil {
		return nil, j.cutIfUnwritable(err)
	}
	if a := j.running[w.Step]; a != nil && w.State == runs.Applied {
		delete(a.unapplied, w.Fingerprint)
	}
	j.writeBytes += len(w.Answer)
	return answer, sendErr
}

// admit rules on a write and stores the ruling, in the transaction that reads the stop intent. doubted is of earlier attempts.
func (j *journal) admit(ctx context.Context, args jsonobject.Object, o *broker.Outgoing) (w *runs.Write, decided ruling, doubted bool, err error) {
	j.mu.Lock()
	defer j.mu.Unlock()
	a, err := j.activeAttemptOf(args)
	if err != nil {
		return nil, 0, false, err
	}
	// A step that repeats a failed request by itself is making another attempt at it, not a second write.
	fingerprint := o.Fingerprint()
	if a.unapplied[fingerprint] == 0 {
		a.writes++
		a.unapplied[fingerprint] = a.writes
	}
	var isNew bool
	var earlierApproval string
	err = j.a.write(ctx, func(tx database.Tx, run *runs.Run) (err error) {
		if w, err = runs.WriteAt(tx, run.ID, a.entry.Seq, a.unapplied[fingerprint]); err != nil {
			return err
		}
		isNew, doubted, earlierApproval = w.Template == "", w.State == runs.InDoubt, w.ApprovalID
		switch decided = rule(w, o, j.a.engine.Now()); {
		case decided == answerAsBefore:
			delete(a.unapplied, fingerprint)
			w.Fingerprint = fingerprint // A place that a review left open is now this request's.
		case run.StopIntent != "" && a.entry.Kind != runs.Undo:
			return broker.ErrStopping
		case o.Unready != nil && decided != deny && w.Review == "":
			return o.Unready
		case isNew && a.entry.Kind != runs.Undo:
			err = j.checkTotals(len(j.entries) + 1)
		case isNew && (j.writes > 2*maxEntries || j.writeBytes > 2*maxJournalBytes):
			return plugin.Errorf(plugin.CodePayloadTooLarge, "the run's undos are past twice the journal's limits")
		}
		return cmp.Or(err, runs.PutWrite(tx, w))
	})
	if err != nil {
		return nil, 0, false, j.cutIfUnwritable(err)
	}
	if isNew {
		j.writes, j.writeBytes = j.writes+1, j.writeBytes+len(w.Request)
	}
	switch decided {
	case deny:
		a.denied = true
		err = plugin.Errorf(plugin.CodeForbidden, "the request of template %q %s (%s)", o.Name, broker.NotApproved, w.Approval)
	case hold:
		if w.ApprovalID != earlierApproval {
			j.a.engine.announceApproval(w)
		}
		err = j.hold(a, w)
	}
	return w, decided, doubted, err
}

// Deny implements broker.Journal.
func (j *journal) Deny(args jsonobject.Object) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if a, err := j.attemptOf(args); err == nil {
		a.denied = true
	}
}

// rule decides on a request by what is stored in its place, and changes that to match.
func rule(w *runs.Write, o *broker.Outgoing, now time.Time) ruling {
	same := w.Fingerprint == "" || w.Fingerprint == o.Fingerprint()
	if w.Approval == runs.Pending && w.ExpiresAt <= now.UnixMilli() {
		w.Approval = runs.Expired
	}
	switch w.UpdatedAt = now.UnixMilli(); {
	case w.State == runs.Applied && same:
		return answerAsBefore
	case w.State != runs.NotApplied && !same && w.Changes:
		w.Review, w.Instead = runs.Differs, o.Described
		return hold
	case w.State == runs.InDoubt && o.IdempotencyHeader == "":
		w.Review = runs.InDoubt
		return hold
	case o.Approval && (w.Approval == runs.Denied || w.Approval == runs.Expired) && w.Template == o.Name:
		return deny // Whatever its parameters are now, or a step that puts the time in them would ask for ever.
	case o.Approval && w.Approval == runs.Pending && same:
		return hold
	case o.Approval && (w.Approval != runs.Approved || !same):
		o.Claim(w)
		w.State, w.Answer = runs.NotApplied, ""
		w.ApprovalID, w.Approval, w.ExpiresAt = "apr_"+strings.ToLower(rand.Text()), runs.Pending, now.Add(approvalTime).UnixMilli()
		return hold
	case !o.Approval:
		w.ApprovalID, w.Approval = "", ""
	}
	o.Claim(w)
	if w.State, w.Sends = runs.NotApplied, w.Sends+1; o.Write {
		w.State = runs.InDoubt
	}
	return send
}

// hold takes an attempt back, so that its step runs again once a person has answered. Only the end of
// the process stops a function halfway. While other steps run, this one is refused everything instead.
func (j *journal) hold(a *attempt, w *runs.Write) error {
	a.stopClock()
	a.held, a.entry.Status, a.entry.Attempts = true, runs.Waiting, a.entry.Attempts-1
	if w.Review == "" {
		j.heldUntil[w.Step] = w.ExpiresAt
	}
	if err := j.store(context.Background(), &a.entry, nil); err != nil {
		return j.cutIfUnwritable(err)
	}
	a.clock = time.AfterFunc(heldGrace, func() {
		j.mu.Lock()
		defer j.mu.Unlock()
		if !j.closed && j.running[a.entry.Seq] == a {
			j.endForHeld()
		}
	})
	j.endIfAllHeld()
	return errHeld
}

func (j *journal) endIfAllHeld() {
	for _, a := range j.running {
		if !a.held {
			return
		}
	}
	if len(j.running) > 0 {
		j.endForHeld()
	}
}

// endForHeld has the run activated again at once, for the branches that can still go on.
func (j *journal) endForHeld() {
	j.suspended, j.wakeAt = true, j.a.engine.now()
	j.a.cut(errHeld)
}
