package journal

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/tierhost/tierhost/host-sdk/internal/base/clip"
	"github.com/tierhost/tierhost/host-sdk/internal/base/errcode"
	"github.com/tierhost/tierhost/host-sdk/internal/base/jsonobject"
	"github.com/tierhost/tierhost/host-sdk/internal/effect"
	"github.com/tierhost/tierhost/host-sdk/internal/run/executor"
	"github.com/tierhost/tierhost/plugin"
	"github.com/tierhost/tierhost/records/runs"
)

const maxErrorTextBytes = 4 << 10

// An attempt is a step or an undo that is running.
type attempt struct {
	journal   *Journal
	entry     runs.Entry
	policy    policy
	timer     *time.Timer
	recordEnd func(failure string)
	stepClock
	effectState
}

func (a *attempt) stopTimer() {
	if a.timer != nil {
		a.timer.Stop()
	}
}

// beginStep answers step_begin: with the step's stored outcome, or by starting an attempt.
func (j *Journal) beginStep(ctx context.Context, args jsonobject.Object) ([]byte, error) {
	name, nameErr := args.String("name")
	options, optionsErr := args.Options("options", "retry", "timeout", "undo")
	p, policyErr := readPolicy(options)
	if err := cmp.Or(nameErr, executor.CheckName("a step's name", name), optionsErr, policyErr); err != nil {
		return nil, err
	}
	entry, err := j.reach(runs.Step, name, args)
	if err != nil {
		return nil, err
	}
	j.policies[entry.Seq] = p
	switch {
	case j.endsReplay(&entry):
		j.unreached = 0
		return fmt.Appendf(nil, `{"do":"park","step":%d,"stop":true}`, entry.Seq), nil
	case entry.Status.Finished() || j.wakeTime(&entry) > j.now():
		return j.answer(&entry), nil
	case j.Draining():
		return j.park(j.now()), nil
	}
	entry.HasUndo = string(options.Value("undo")) == "true"
	answer, err := j.startAttempt(ctx, entry, p, "null")
	if errors.Is(err, effect.ErrStopping) {
		return j.park(0), nil
	}
	return answer, err
}

// startAttempt stores that a step or an undo begins, and tells the harness to run it. An undo gets value.
func (j *Journal) startAttempt(ctx context.Context, entry runs.Entry, p policy, value string) ([]byte, error) {
	entry.Status, entry.WakeAt = runs.Running, 0
	entry.Attempts++
	save := j.saveUnlessStopping
	if entry.Kind == runs.Undo {
		save = j.save
	}
	if err := save(ctx, &entry); err != nil {
		return nil, err
	}
	a := &attempt{journal: j, entry: entry, policy: p, recordEnd: j.Transcript.BeginAttempt(entry.Seq, entry.Attempts)}
	j.running[entry.Seq] = a
	timed := p.timeout > 0 && !j.IgnoreTimeouts
	if timed {
		j.startTimeout(a)
	}
	return fmt.Appendf(nil, `{"attempt":%d,"do":"run","key":"%s-%d","step":%[3]d,"timed":%t,"undoes":%d,"value":%s}`,
		entry.Attempts, j.Run.ID, entry.Seq, timed, entry.Parent, value), nil
}

var errOutsideStep = errcode.BadRequest("a durable op makes host calls only inside a step or an undo, " +
	"as their answers could differ on a replay; wrap it in ctx.step")

// attemptOf returns the attempt that a call comes from.
func (j *Journal) attemptOf(args jsonobject.Object) (*attempt, error) {
	if seq, _ := args.Integer("step"); seq != nil && j.running[int(*seq)] != nil {
		return j.running[int(*seq)], nil
	}
	return nil, errOutsideStep
}

// endStep answers step_end: it stores the attempt's result or error.
func (j *Journal) endStep(ctx context.Context, args jsonobject.Object) ([]byte, error) {
	a, err := j.attemptOf(args)
	if err != nil {
		return nil, err
	}
	if j.thread.holder == a {
		j.thread.passTo(nil)
	}
	defer j.suspendIfOnlyHeldSteps()
	if a.held {
		delete(j.running, a.entry.Seq)
		return j.answer(&a.entry), nil
	}
	value := args.Value("value")
	var thrown *stepError
	delay, delayErr := readDuration(args, "delay")
	switch {
	case json.Unmarshal(args.Value("error"), &thrown) != nil:
		thrown = &stepError{Name: "Error", Message: "the step failed with an error that cannot be read"}
	case delayErr != nil:
		thrown = terminalError("the RetryableError's %v", delayErr)
	case thrown != nil && int64(len(thrown.AppError)) > j.MaxResultBytes:
		thrown = terminalError("the AppError of step %q is over limits.body_bytes (%d); give it less data",
			a.entry.Name, j.MaxResultBytes)
	case thrown == nil && int64(len(value)) > j.MaxResultBytes:
		thrown = terminalError("the result of step %q is %d bytes and limits.body_bytes is %d; "+
			"keep it in records, and return its id", a.entry.Name, len(value), j.MaxResultBytes)
	}
	if thrown != nil {
		return j.failAttempt(ctx, a, *thrown, delay)
	}
	a.recordEnd("")
	a.entry.Status, a.entry.Value = runs.Completed, string(value)
	return j.endAttempt(ctx, a)
}

// failAttempt schedules the next attempt, if the step has one left. A negative delay means the policy's backoff.
func (j *Journal) failAttempt(ctx context.Context, a *attempt, thrown stepError, delay time.Duration) ([]byte, error) {
	a.recordEnd(thrown.Name + ": " + thrown.Message)
	entry := &a.entry
	entry.Status, entry.Value = runs.Failed, thrown.encode()
	entry.Failures++
	if delay < 0 {
		delay = max(a.policy.backoff(entry.Failures), a.minDelay)
	}
	if !a.isFinal(thrown) && entry.Failures < a.policy.attempts {
		entry.Status, entry.WakeAt = runs.Waiting, j.after(delay)
	}
	return j.endAttempt(ctx, a)
}

func (j *Journal) endAttempt(ctx context.Context, a *attempt) ([]byte, error) {
	a.stopTimer()
	delete(j.running, a.entry.Seq)
	// The step has had its effects, so its outcome is stored even if the process is being killed.
	if err := j.save(context.WithoutCancel(ctx), &a.entry); err != nil {
		return nil, err
	}
	return j.answer(&a.entry), nil
}

// A stepError is what a step threw, in the form in which a replay throws it again.
type stepError struct {
	AppError json.RawMessage `json:"app_error,omitempty"` // As in [plugin.Error].
	Fields   json.RawMessage `json:"fields,omitempty"`    // The error's own plain attributes.
	Message  string          `json:"message"`
	Module   string          `json:"module,omitempty"` // The module of its class, in Python.
	Name     string          `json:"name"`
	Terminal bool            `json:"terminal,omitempty"`
	Trace    string          `json:"trace,omitempty"`
}

func terminalError(format string, args ...any) *stepError {
	return &stepError{Name: "TerminalError", Message: fmt.Sprintf(format, args...), Terminal: true}
}

// hostError returns a refusal of a host call as the op gets it.
func hostError(call string, refusal *plugin.Error) stepError {
	status := refusal.Code.Status()
	return stepError{
		Name: "HostError", Message: fmt.Sprintf("%s failed [%s %d]: %s", call, refusal.Code, status, refusal.Message),
		Fields: fmt.Appendf(nil, `{"code":%q,"status":%d}`, refusal.Code, status),
	}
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
