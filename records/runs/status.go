package runs

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/tierhost/tierhost/records"
)

// Status is where a run is in its life.
type Status string

// The statuses of a run.
const (
	Queued      Status = "queued"
	Running     Status = "running"
	Waiting     Status = "waiting"
	NeedsReview Status = "needs_review"
	Completed   Status = "completed"
	Failed      Status = "failed"
	TimedOut    Status = "timed_out"
	Cancelled   Status = "cancelled"
	Interrupted Status = "interrupted"
)

// transitions is the whole state machine. A status with none is final.
var transitions = map[Status][]Status{
	Queued:      {Running, Cancelled, NeedsReview},
	Running:     {Queued, Waiting, Completed, Failed, TimedOut, Cancelled, Interrupted, NeedsReview},
	Waiting:     {Queued, Cancelled, NeedsReview},
	NeedsReview: {Queued, Cancelled, Failed, TimedOut},
	Completed:   nil, Failed: nil, TimedOut: nil, Cancelled: nil, Interrupted: nil,
}

// Known reports whether s is a status at all.
func (s Status) Known() bool {
	_, known := transitions[s]
	return known
}

// Statuses lists them all.
func Statuses() []Status { return slices.Sorted(maps.Keys(transitions)) }

// Finished reports whether s is final.
func (s Status) Finished() bool { return s.Known() && transitions[s] == nil }

// Move changes the run's status, if the state machine allows that. Any status
// that is not known can be left for NeedsReview.
func (r *Run) Move(to Status, now int64) error {
	if !slices.Contains(transitions[r.Status], to) && (r.Status.Known() || to != NeedsReview) {
		return records.Refuse(records.Conflict, "run %s is %s, and cannot become %s", r.ID, r.Status, to)
	}
	r.Status, r.DueAt, r.Blocked = to, 0, false
	if to == Running && r.StartedAt == 0 {
		r.StartedAt = now
	}
	if to.Finished() {
		r.FinishedAt = now
	}
	return nil
}

// Check reports the first invariant that the run breaks. A run that needs review may break any.
func (r *Run) Check() error {
	switch {
	case r.Status == NeedsReview:
		return nil
	case !r.Status.Known():
		return fmt.Errorf("its status %.30q is not known", r.Status)
	case !slices.Contains([]Status{"", Failed, TimedOut, Cancelled}, r.StopIntent):
		return fmt.Errorf("its stop intent %.30q is not known", r.StopIntent)
	case r.Status == Cancelled && r.StopIntent != Cancelled:
		return errors.New("it is cancelled with no stop intent")
	case r.Status == Completed && r.StopIntent != "":
		return errors.New("it is completed despite a stop intent")
	case r.Status.Finished() != (r.FinishedAt > 0):
		return errors.New("its status and its finishing time disagree")
	case r.Status == Waiting && !r.Durable:
		return errors.New("it is waiting, but is not durable")
	case r.Status == Running && r.DueAt == 0:
		return errors.New("it is running with no lease")
	case r.Status == Queued && r.DueAt == 0 && !r.Blocked:
		return errors.New("it is queued with no job")
	}
	return nil
}
