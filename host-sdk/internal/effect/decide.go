package effect

import (
	"cmp"
	"crypto/rand"
	"strings"
	"time"

	"github.com/tierhost/tierhost/plugin"
	"github.com/tierhost/tierhost/records/runs"
)

// approvalTimeout is how long an approval can go unanswered before it counts as denied.
const approvalTimeout = time.Hour

// decide runs the stages that come before an effect is performed, and updates its record to match.
func decide(r *Record, e *Effect, stopping bool, now time.Time) (Verdict, error) {
	expireApproval(r, now)
	verdict := reconcile(r, e, now)
	r.UpdatedAt = now.UnixMilli()
	if verdict == Reuse {
		return verdict, nil
	}
	if verdict == Proceed {
		verdict = approve(r, e, now)
	}
	return verdict, admit(r, e, verdict, stopping)
}

// reconcile compares an effect with what earlier attempts did in its place.
func reconcile(r *Record, e *Effect, now time.Time) Verdict {
	switch {
	case lacksAnswer(r, e) && !keyStillCounts(r, e, now):
		r.Review = runs.InDoubt
		return Hold
	case lacksAnswer(r, e):
		r.State = runs.InDoubt // The service will repeat its answer under the same key.
	case r.State == runs.Applied && matches(r, e):
		r.Fingerprint = e.Fingerprint
		return Reuse
	case r.State != runs.NotApplied && r.Changes && !matches(r, e):
		r.Review, r.Instead = runs.Differs, e.Description
		return Hold
	case r.State == runs.InDoubt && !keyStillCounts(r, e, now):
		r.Review = runs.InDoubt
		return Hold
	}
	return Proceed
}

// lacksAnswer reports whether a write has taken effect, but its answer was too long to keep.
func lacksAnswer(r *Record, e *Effect) bool {
	return e.Send != nil && r.State == runs.Applied && r.Answer == "" && matches(r, e)
}

// keyStillCounts reports whether the service would recognize a repeat of a request that is in doubt.
func keyStillCounts(r *Record, e *Effect, now time.Time) bool {
	// A host of an earlier version, running beside this one during an upgrade, does not set FirstSentAt.
	firstSent := time.UnixMilli(cmp.Or(r.FirstSentAt, r.UpdatedAt))
	return e.KeyWindow > 0 && now.Sub(firstSent) < e.KeyWindow
}

// matches reports whether a record is of this request. One without a fingerprint stands for any.
func matches(r *Record, e *Effect) bool { return r.Fingerprint == "" || r.Fingerprint == e.Fingerprint }

// approve lets an effect pass that needs no approval or has it, and otherwise asks for one.
func approve(r *Record, e *Effect, now time.Time) Verdict {
	refused := r.Approval == runs.Denied || r.Approval == runs.Expired
	switch {
	case !e.NeedsApproval:
		r.ApprovalID, r.Approval = "", ""
		return Proceed
	case refused && r.Template == e.Name:
		// The parameters do not count here. A step that puts the time in them would ask forever.
		return Deny
	case e.approvedForRun:
		r.Approval = runs.ApprovedForRun
		return Proceed
	case (r.Approval == runs.Approved || r.Approval == runs.ApprovedForRun) && matches(r, e):
		return Proceed
	case r.Approval == runs.Pending && matches(r, e):
		return Hold
	}
	describe(r, e)
	r.State, r.Answer = runs.NotApplied, ""
	r.ApprovalID, r.Approval = "apr_"+strings.ToLower(rand.Text()), runs.Pending
	r.ExpiresAt = now.Add(approvalTimeout).UnixMilli()
	return Hold
}

// admit refuses an effect that cannot start now, and marks one that proceeds as in doubt until its result is known.
func admit(r *Record, e *Effect, verdict Verdict, stopping bool) error {
	switch {
	case stopping:
		return ErrStopping
	case e.NotReady != nil && verdict != Deny && r.Review == "":
		return e.NotReady
	case verdict != Proceed:
		return nil
	}
	describe(r, e)
	r.Sends++
	if r.State != runs.InDoubt || r.FirstSentAt == 0 {
		r.FirstSentAt = r.UpdatedAt
	}
	r.State = runs.InDoubt
	if e.ReadOnly {
		r.State = runs.NotApplied
	}
	return nil
}

func describe(r *Record, e *Effect) {
	r.Template, r.Changes, r.Fingerprint, r.Request = e.Name, !e.ReadOnly, e.Fingerprint, e.Description
}

func expireApproval(r *Record, now time.Time) {
	if r.Approval == runs.Pending && r.ExpiresAt <= now.UnixMilli() {
		r.Approval = runs.Expired
	}
}

// AnswerApproval records a person's decision, such as runs.Approved, if the approval is still open.
func AnswerApproval(r *Record, decision string, now time.Time) error {
	expireApproval(r, now)
	if r.Approval != runs.Pending {
		return plugin.Errorf(plugin.CodeConflict, "the approval %s is %s already", r.ApprovalID, r.Approval)
	}
	r.Approval = decision
	return nil
}
