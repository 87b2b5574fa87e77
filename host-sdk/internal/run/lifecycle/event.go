// Package lifecycle is the state machine of a background run. [Next] is a pure function: it reads no
// database and no clock. Package run gathers its inputs, and stores its result.
package lifecycle

import (
	"cmp"
	"slices"

	"github.com/tierhost/tierhost/plugin"
	"github.com/tierhost/tierhost/records/runs"
)

// A Kind is a kind of thing that can happen to a run.
type Kind string

// The outcomes of an activation, which is one process of a run.
const (
	Returned    Kind = "returned"     // The op returned a valid result.
	Failed      Kind = "failed"       // The op threw, or broke one of the host's rules.
	TimedOut    Kind = "timed out"    // The op passed its time limit.
	Killed      Kind = "killed"       // The host ended the process because the run was cancelled.
	Crashed     Kind = "crashed"      // The process died.
	NotBegun    Kind = "not begun"    // The op was never called: its tier is down, its program does not load, or no process was free.
	Unavailable Kind = "unavailable"  // The tier or the database failed while the op ran.
	HostStopped Kind = "host stopped" // The host shut down, or died and lost its lease.
	Suspended   Kind = "suspended"    // A durable op has to wait.
	Undone      Kind = "undone"       // A durable op has been through all its undos.
)

// The events that come from outside an activation.
const (
	Claimed           Kind = "claimed"            // A host takes the run from the queue.
	Due               Kind = "due"                // The time that the run waits for has come.
	Signalled         Kind = "signalled"          // A signal was stored for it.
	ApprovalAnswered  Kind = "approval answered"  // A person decided on one of its requests, or answered a question.
	CancelRequested   Kind = "cancel requested"   // Someone asked it to stop.
	UndosWaived       Kind = "undos waived"       // Someone asked it to stop without its undos.
	Resolved          Kind = "resolved"           // A person settled a write, so that its step can continue.
	Acknowledged      Kind = "acknowledged"       // A person has seen the writes that no undo covers.
	FoundInconsistent Kind = "found inconsistent" // Its stored row breaks an invariant.
)

// NeedsFacts reports whether [Next] looks at its [Facts] for this kind of event.
func (k Kind) NeedsFacts() bool {
	return !slices.Contains([]Kind{Claimed, Due, ApprovalAnswered, Acknowledged, FoundInconsistent}, k)
}

// FinalStatus is the status in which an outcome leaves a run that is not executed again.
func FinalStatus(outcome Kind) runs.Status {
	switch outcome {
	case Returned:
		return runs.Completed
	case TimedOut:
		return runs.TimedOut
	}
	return runs.Failed
}

// An Event is something that has happened to a run.
type Event struct {
	Kind  Kind
	Err   *plugin.Error // Why an activation ended without a result.
	First bool          // No earlier activation of the run has begun.

	// The remaining fields describe an activation of a durable run.
	WakeAt       int64    // For Suspended. 0 means that only a signal or a person can wake the run.
	UndoFailures []string // A line for each undo that has failed permanently.
	Progressed   bool     // A step, sleep or wait finished, or an attempt failed.
	Undoing      bool     // The activation knew that the run was stopping.
	InStep       bool     // A step or an undo was running when the process ended.
	InUndo       bool     // An undo was.
}

// Reason says why an activation ended abnormally. One that has no error returned in place of running its undos.
func (e Event) Reason() *plugin.Error {
	return cmp.Or(e.Err, plugin.Errorf(plugin.CodeUpstreamFailed, "the tier does not run undos"))
}

// Facts are what [Next] needs to know of a durable run besides its row.
type Facts struct {
	HasUndos      bool     // A step has completed with an undo.
	AwaitedSignal bool     // A signal is pending that one of its waits would take.
	InReview      []string // A reason for each write that a person must settle.
	Uncovered     []string // A reason for each write that may have taken effect in a step that did not complete.
}
