package optest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tierhost/tierhost/host-sdk/internal/app"
	"github.com/tierhost/tierhost/host-sdk/internal/app/egress"
	"github.com/tierhost/tierhost/host-sdk/internal/app/shape"
	"github.com/tierhost/tierhost/host-sdk/internal/capability/web"
	"github.com/tierhost/tierhost/host-sdk/internal/run"
	"github.com/tierhost/tierhost/plugin"
	"github.com/tierhost/tierhost/records/canon"
	"github.com/tierhost/tierhost/records/runs"
)

// A smoke test is a case that is made from an op's schemas. It asks only that the op does not crash.

const (
	smokePrefix = "smoke: "
	// smokeApprovals is how many approvals a smoke test gives.
	smokeApprovals = 100
)

// smokeNames names a test for each op that has an input schema, and that none of the cases calls.
func (t *Tester) smokeNames(caseNames []string) (names []string) {
	ops := maps.Clone(t.tested.Manifest.Ops)
	for _, name := range caseNames {
		if c, err := readCase(t.Workspace.SourceDir(), name); err == nil { // Otherwise that case fails.
			for _, call := range c.Calls {
				delete(ops, call.Op)
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(ops)) {
		if ops[name].Input != nil {
			names = append(names, smokePrefix+name)
		}
	}
	return names
}

func (t *Tester) runSmoke(ctx context.Context, name string) (logs string, err error) {
	op := t.tested.Manifest.Ops[name]
	call := Call{Op: name, Approvals: slices.Repeat([]string{"approve"}, smokeApprovals)}
	if call.Input, err = exampleOf(op.Input, "input"); err != nil {
		return "", err
	}
	for _, signal := range slices.Sorted(maps.Keys(op.Signals)) {
		payload, err := exampleOf(op.Signals[signal], "payload of "+signal)
		if err != nil {
			return "", err
		}
		call.Signals = append(call.Signals, Signal{Name: signal, Payload: payload})
	}
	if _, logs, err = t.runCase(ctx, &Case{Calls: []Call{call}, isSmoke: true}); err != nil {
		err = fmt.Errorf("with the input %.1000s, %w", call.Input, cmp.Or(errors.Unwrap(err), err))
	}
	return logs, err
}

func exampleOf(schema *app.Schema, what string) ([]byte, error) {
	example := shape.Example(schema.Source())
	if err := schema.Check(what, example); err != nil {
		return nil, fmt.Errorf(`no %s could be made from its schema (%w); give the schema "examples", or write a case`, what, err)
	}
	return example, nil
}

func madeUpAnswer(question *runs.Question) []byte {
	if example := shape.Example([]byte(question.Schema)); !canon.IsNull(example) {
		return example
	}
	return []byte(`"yes"`)
}

// judgeSmoke fails a test if any of its runs has failed with anything but an AppError.
func (s *session) judgeSmoke(got outcome) error {
	for _, ran := range append([]run.Result{got.Result}, s.failed...) {
		if ran.Err == nil || ran.Err.IsApp() || ran.Status == runs.Cancelled {
			continue
		}
		subject, hint := "it", ""
		if ran.ID != got.ID {
			subject = "a run of " + ran.Op + " that it started"
		}
		if guessed := s.network.guesses(); len(guessed) > 0 {
			hint = fmt.Sprintf("\nIt got a made-up answer for %.1000s. If that is the cause, give the template a sample, or write a case.",
				strings.Join(guessed, ", "))
		}
		if strings.Contains(ran.Err.Message, "["+string(plugin.CodeNotFound)) {
			hint += "\nThe input names something that does not exist. Have the op throw an AppError for that, or write a case."
		}
		return fmt.Errorf("%s is %s, with %s: %w%s", subject, ran.Status, ran.Err.Code, ran.Err, hint)
	}
	return nil
}

// guess answers a request with what its template's schema suggests, or else with an empty object. The caller holds the lock.
func (n *network) guess(source web.Source, address string) (*cannedAnswer, error) {
	body := []byte("{}")
	if template := source.Template; template != nil && template.Output != nil {
		body = shape.Example(template.Output.Source())
	}
	if !slices.Contains(n.guessed, address) {
		n.guessed = append(n.guessed, address)
	}
	answer, err := egress.ReadAnswer(fmt.Appendf(nil, `{"body":%s}`, body))
	return &cannedAnswer{answer: answer}, err
}

func (n *network) guesses() []string {
	n.mu.Lock()
	defer n.mu.Unlock()
	return slices.Clone(n.guessed)
}
