package runs

import (
	"errors"
	"fmt"
	"slices"
)

// Status is the stage that a run, or an entry of its journal, has reached.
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

var (
	unfinished = []Status{Queued, Running, Waiting, NeedsReview}
	finished   = []Status{Completed, Failed, TimedOut, Cancelled, Interrupted}
)

// Statuses lists all statuses, in alphabetical order.
func Statuses() []Status { return slices.Sorted(slices.Values(slices.Concat(unfinished, finished))) }

// Known reports whether s is one of the statuses.
func (s Status) Known() bool { return slices.Contains(unfinished, s) || s.Finished() }

// Finished reports whether s is final.
func (s Status) Finished() bool { return slices.Contains(finished, s) }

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
