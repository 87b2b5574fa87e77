package jobs

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/tierhost/tierhost/host-sdk/internal/base/clip"
	"github.com/tierhost/tierhost/host-sdk/internal/base/jsonobject"
	"github.com/tierhost/tierhost/host-sdk/internal/broker"
	"github.com/tierhost/tierhost/plugin"
	"github.com/tierhost/tierhost/records/canon"
	"github.com/tierhost/tierhost/records/database"
	"github.com/tierhost/tierhost/records/runs"
)

const maxErrorTextBytes = 4 << 10

// An attempt is a step or an undo that is running.
type attempt struct {
	entry   runs.Entry
	policy  policy
	effects map[string]int // Occurrences so far, by name.
	clock   *time.Timer
	noteEnd func(failure string)

	writes       int            // Places taken so far.
	unapplied    map[string]int // The places of its writes that have not succeeded, by fingerprint.
	held, denied bool
}

func (a *attempt) stopClock() {
	if a.clock != nil {
		a.clock.Stop()
	}
}

// stepError is what a step threw, as far as it can be thrown again on a replay.
type stepError struct {
	Fields   json.RawMessage `json:"fields,omitempty"` // Its own plain attributes.
	Message  string          `json:"message"`
	Module   string          `json:"module,omitempty"` // Of its class, in Python.
	Name     string          `json:"name"`
	Terminal bool            `json:"terminal,omitempty"`
	Trace    string          `json:"trace,omitempty"`
}

func (e stepError) encode() string {
	for _, text := range []*string{&e.Message, &e.Module, &e.Name, &e.Trace} {
		*text = clip.Text(*text, maxErrorTextBytes)
	}
	if len(e.Fields) > maxErrorTextBytes {
		e.Fields = nil
	}
	text, _ := json.Marshal(e) // Its fields always encode.
	return string(text)
}

func (j *journal) beginStep(ctx context.Context, args jsonobject.Object) ([]byte, error) {
	name, nameErr := args.String("name")
	options, optionsErr := args.Options("options", "retry", "timeout", "undo")
	p, policyErr := readPolicy(options)
	if err := cmp.Or(nameErr, checkName("a step's name", name), optionsErr, policyErr); err != nil {
		return nil, err
	}
	entry, err := j.reach(runs.Step, name, args)
	if err != nil {
		return nil, err
	}
	j.policies[entry.Seq] = p
	switch now := j.a.engine.now(); {
	case needsUndo(&entry) && j.unreachedUndos == 0 && j.a.Run.StopIntent != "" && (j.a.Run.StopEarly || j.a.Run.Stalls > 0):
		// The op has hung or crashed further on, and every undo is known by now.
		j.unreached = 0
		return fmt.Appendf(nil, `{"do":"park","step":%d,"stop":true}`, entry.Seq), nil
	case entry.Status.Finished() || j.wakeTime(&entry) > now:
		return j.answer(&entry), nil
	case j.a.engine.draining.Load():
		return j.park(now), nil
	}
	entry.HasUndo = string(options.Value("undo")) == "true"
	answer, err := j.attempt(ctx, entry, p, "null", refuseIfStopping)
	if errors.Is(err, broker.ErrStopping) {
		return j.park(0), nil
	}
	return answer, err
}

// attempt stores that a step or an undo begins, and tells the harness to run it. An undo gets value.
func (j *journal) attempt(ctx context.Context, entry runs.Entry, p policy, value string, admit func(database.Tx, *runs.Run) error) ([]byte, error) {
	entry.Status, entry.Attempts, entry.WakeAt = runs.Running, entry.Attempts+1, 0
	if err := j.store(ctx, &entry, admit); err != nil {
		return nil, err
	}
	a := &attempt{entry: entry, policy: p, effects: map[string]int{}, unapplied: map[string]int{}, noteEnd: j.a.Transcript.BeginAttempt(entry.Seq, entry.Attempts)}
	if j.running[entry.Seq] = a; p.timeout > 0 && j.a.engine.Executor.Debugger == nil {
		a.clock = time.AfterFunc(p.timeout, func() { j.timeOut(a) })
	}
	return fmt.Appendf(nil, `{"attempt":%d,"do":"run","key":"%s-%d","step":%[3]d,"undoes":%d,"value":%s}`, entry.Attempts, j.a.Run.ID, entry.Seq, entry.Parent, value), nil
}

// attemptOf finds the attempt that a call comes from.
func (j *journal) attemptOf(args jsonobject.Object) (*attempt, error) {
	if seq, _ := args.Integer("step"); seq != nil && j.running[int(*seq)] != nil {
		return j.running[int(*seq)], nil
	}
	return nil, plugin.Errorf(plugin.CodeBadRequest, "a durable op makes host calls only inside a step or an undo, as their answers could differ on a replay; wrap it in ctx.step")
}

// activeAttemptOf is attemptOf for a call that has an effect.
func (j *journal) activeAttemptOf(args jsonobject.Object) (*attempt, error) {
	a, err := j.attemptOf(args)
	if err == nil && a.held {
		return nil, errHeld
	}
	return a, err
}

func (j *journal) endStep(ctx context.Context, args jsonobject.Object) ([]byte, error) {
	a, err := j.attemptOf(args)
	if err != nil {
		return nil, err
	}
	defer j.endIfAllHeld()
	if a.held {
		delete(j.running, a.entry.Seq)
		return j.answer(&a.entry), nil
	}
	value, limit := args.Value("value"), j.a.Settings.Limits.BodyBytes
	var thrown *stepError
	delay, delayErr := duration(args, "delay")
	switch {
	case json.Unmarshal(args.Value("error"), &thrown) != nil:
		thrown = &stepError{Name: "Error", Message: "the step failed with an error that cannot be read"}
	case delayErr != nil:
		thrown = &stepError{Name: "TerminalError", Message: "the RetryableError's " + delayErr.Error(), Terminal: true}
	case thrown == nil && int64(len(value)) > limit:
		thrown = &stepError{Name: "TerminalError", Terminal: true, Message: fmt.Sprintf(
			"the result of step %q is %d bytes and limits.body_bytes is %d; keep it in records, and return its id", a.entry.Name, len(value), limit)}
	}
	if thrown != nil {
		return j.failAttempt(ctx, a, *thrown, delay)
	}
	a.noteEnd("")
	a.entry.Status, a.entry.Value = runs.Completed, string(value)
	return j.settleAttempt(ctx, a)
}

// failAttempt schedules the next attempt, if there is to be one: after delay, or if that is negative the backoff.
func (j *journal) failAttempt(ctx context.Context, a *attempt, thrown stepError, delay time.Duration) ([]byte, error) {
	a.noteEnd(thrown.Name + ": " + thrown.Message)
	entry := &a.entry
	entry.Status, entry.Failures, entry.Value = runs.Failed, entry.Failures+1, thrown.encode()
	if delay < 0 {
		delay = a.policy.backoff(entry.Failures)
	}
	if !thrown.Terminal && !a.denied && entry.Failures < a.policy.attempts {
		entry.Status, entry.WakeAt = runs.Waiting, j.after(delay)
	}
	return j.settleAttempt(ctx, a)
}

func (j *journal) settleAttempt(ctx context.Context, a *attempt) ([]byte, error) {
	a.stopClock()
	delete(j.running, a.entry.Seq)
	// The step has had its effects, so its outcome is kept even if the process is being cut short.
	if err := j.store(context.WithoutCancel(ctx), &a.entry, nil); err != nil {
		return nil, err
	}
	return j.answer(&a.entry), nil
}

// timeOut ends the process, since nothing less stops a step. Its siblings run again in the next.
func (j *journal) timeOut(a *attempt) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.closed || j.running[a.entry.Seq] != a || a.held {
		return
	}
	reason := plugin.Errorf(plugin.CodeUnavailable, "the %s %q did not finish within its timeout of %v", a.entry.Kind, a.entry.Name, a.policy.timeout)
	j.a.cut(reason)
	if _, err := j.failAttempt(context.Background(), a, stepError{Name: "TimeoutError", Module: "builtins", Message: reason.Message}, -1); err == nil {
		j.suspended, j.wakeAt = true, j.a.engine.now()
	}
}

// StepOf implements broker.Journal.
func (j *journal) StepOf(args jsonobject.Object) (string, error) {
	j.mu.Lock()
	defer j.mu.Unlock()
	a, err := j.activeAttemptOf(args)
	if err != nil {
		return "", err
	}
	return StepLabel(a.entry.Kind, a.entry.Name), nil
}

// StepLabel tells a step from its undo.
func StepLabel(kind, name string) string {
	if kind == runs.Undo {
		return "undo " + name
	}
	return name
}

// Once implements broker.Journal. A later attempt's effects are matched by what they are aimed at, and then by their order.
func (j *journal) Once(ctx context.Context, name string, args jsonobject.Object, effect broker.Effect) ([]byte, error) {
	j.mu.Lock()
	defer j.mu.Unlock()
	a, err := j.activeAttemptOf(args)
	if err != nil {
		return nil, err
	}
	for _, target := range []string{"event", "op", "id", "name", "channel"} {
		if value := args.Value(target); !canon.IsNull(value) {
			name += fmt.Sprintf(" %.210s", value)
		}
	}
	if key := canon.Member(args.Value("options"), "idempotency_key"); !canon.IsNull(key) {
		name += fmt.Sprintf(" %.1300s", key)
	}
	entry := j.entryAt(runs.Place{Kind: runs.Effect, Name: name, Parent: a.entry.Seq, Occurrence: a.effects[name] + 1})
	if entry.Status == runs.Completed {
		a.effects[name]++
		return []byte(entry.Value), nil
	}
	err = j.store(ctx, &entry, func(tx database.Tx, run *runs.Run) error {
		if run.StopIntent != "" && a.entry.Kind != runs.Undo {
			return broker.ErrStopping
		}
		answer, err := effect(tx)
		entry.Status, entry.Value = runs.Completed, string(answer)
		return err
	})
	if err == nil {
		a.effects[name]++
	}
	return []byte(entry.Value), err
}
