package effect

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/tierhost/tierhost/records/backendtest"
	"github.com/tierhost/tierhost/records/database"
	"github.com/tierhost/tierhost/records/runs"
)

// onePlace is a scope with a single place, in memory.
type onePlace struct {
	Scope
	stored   Record
	stopping bool
	db       *database.DB
}

var errHeld = errors.New("held")

func (p *onePlace) Admit(ctx context.Context, _ *Effect, decide Decider) (*Record, Verdict, error) {
	record := p.stored
	var verdict Verdict
	err := p.db.Write(ctx, func(tx database.Tx) (err error) {
		verdict, err = decide(tx, &record, p.stopping)
		return err
	})
	if err != nil {
		return nil, verdict, err
	}
	p.stored = record
	if verdict == Hold {
		err = errHeld
	}
	return &record, verdict, err
}

func (p *onePlace) Record(_ context.Context, _ *Effect, record *Record, _ bool) error {
	p.stored = *record
	return nil
}

func TestThePipeline(t *testing.T) {
	db, now := backendtest.SQLite(t)(), time.UnixMilli(1000)
	earlier := func(state, fingerprint string) Record {
		return Record{Template: "pay", Changes: true, State: state, Fingerprint: fingerprint, Answer: "old"}
	}
	asked := func(approval, fingerprint string, expiresAt int64) Record {
		r := earlier(runs.NotApplied, fingerprint)
		r.ApprovalID, r.Approval, r.ExpiresAt = "apr_1", approval, expiresAt
		return r
	}
	fresh, notReady := Record{State: runs.NotApplied}, errors.New("not ready")
	const denied = "the request of pay was not approved"
	for name, c := range map[string]struct {
		stored   Record
		effect   Effect
		stopping bool
		sendsTo  string // The state that Send reports; empty if it must not be called.
		want     string // The answer or error, the stored state, the review and the approval.
	}{
		"new":                        {stored: fresh, sendsTo: runs.Applied, want: "new|applied||"},
		"refused by the service":     {stored: fresh, sendsTo: runs.NotApplied, want: "new|not_applied||"},
		"cut off":                    {stored: fresh, sendsTo: runs.InDoubt, want: "new|in_doubt||"},
		"applied before":             {stored: earlier(runs.Applied, "a"), want: "old|applied||"},
		"applied, by a review":       {stored: earlier(runs.Applied, ""), want: "old|applied||"},
		"applied, while stopping":    {stored: earlier(runs.Applied, "a"), stopping: true, want: "old|applied||"},
		"applied, with no secret":    {stored: earlier(runs.Applied, "a"), effect: Effect{NotReady: notReady}, want: "old|applied||"},
		"another was applied":        {stored: earlier(runs.Applied, "b"), want: "held|applied|differs|"},
		"another is in doubt":        {stored: earlier(runs.InDoubt, "b"), effect: Effect{KeyWindow: time.Hour}, want: "held|in_doubt|differs|"},
		"another was not applied":    {stored: earlier(runs.NotApplied, "b"), sendsTo: runs.Applied, want: "new|applied||"},
		"in doubt":                   {stored: earlier(runs.InDoubt, "a"), want: "held|in_doubt|in_doubt|"},
		"in doubt, under a key":      {stored: earlier(runs.InDoubt, "a"), effect: Effect{KeyWindow: time.Hour}, sendsTo: runs.Applied, want: "new|applied||"},
		"in doubt, and then refused": {stored: earlier(runs.InDoubt, "a"), effect: Effect{KeyWindow: time.Hour}, sendsTo: runs.NotApplied, want: "new|in_doubt||"},
		"in doubt, past its window":  {stored: earlier(runs.InDoubt, "a"), effect: Effect{KeyWindow: time.Second}, want: "held|in_doubt|in_doubt|"},
		"stopping":                   {stored: fresh, stopping: true, want: ErrStopping.Error() + "|not_applied||"},
		"not ready":                  {stored: fresh, effect: Effect{NotReady: notReady, NeedsApproval: true}, want: "not ready|not_applied||"},
		"needs approval":             {stored: fresh, effect: Effect{NeedsApproval: true}, want: "held|not_applied||pending"},
		"pending":                    {stored: asked(runs.Pending, "a", 1001), effect: Effect{NeedsApproval: true}, want: "held|not_applied||pending"},
		"expired":                    {stored: asked(runs.Pending, "a", 1000), effect: Effect{NeedsApproval: true}, want: denied + " (expired)|not_applied||expired"},
		"approved":                   {stored: asked(runs.Approved, "a", 1), effect: Effect{NeedsApproval: true}, sendsTo: runs.Applied, want: "new|applied||approved"},
		"another was approved":       {stored: asked(runs.Approved, "b", 1), effect: Effect{NeedsApproval: true}, want: "held|not_applied||pending"},
		"another was denied":         {stored: asked(runs.Denied, "b", 1), effect: Effect{NeedsApproval: true}, want: denied + " (denied)|not_applied||denied"},
	} {
		place, e, sends := &onePlace{stored: c.stored, stopping: c.stopping, db: db}, c.effect, 0
		e.Name, e.Label, e.Fingerprint = "pay", "pay", "a"
		e.Send = func(context.Context, string) Result {
			sends++
			if place.stored.State != runs.InDoubt {
				t.Errorf("%s: it is sent while stored as %s", name, place.stored.State)
			}
			return Result{State: c.sendsTo, Answer: []byte("new")}
		}
		answer, err := Perform(t.Context(), place, &e, now)
		if err != nil {
			answer = []byte(err.Error())
		}
		got := fmt.Sprintf("%s|%s|%s|%s", answer, place.stored.State, place.stored.Review, place.stored.Approval)
		refused := place.stored.Approval == runs.Denied || place.stored.Approval == runs.Expired
		if got != c.want || sends != min(1, len(c.sendsTo)) || IsDenial(err) != refused {
			t.Errorf("%s: got %q after %d sends; want %q", name, got, sends, c.want)
		}
	}
}

func TestAnEffectInsideTheDatabaseIsAppliedOnce(t *testing.T) {
	place, applied := &onePlace{stored: Record{State: runs.NotApplied}, db: backendtest.SQLite(t)()}, 0
	e := &Effect{Name: "emit", Apply: func(database.Tx) ([]byte, error) {
		applied++
		if applied == 1 {
			return nil, errors.New("rolled back")
		}
		return fmt.Append(nil, applied), nil
	}}
	for _, want := range []string{"", "2", "2"} {
		if answer, err := Perform(t.Context(), place, e, time.Now()); string(answer) != want || (err != nil) != (want == "") {
			t.Errorf("got %q, %v; want %q", answer, err, want)
		}
	}
}
