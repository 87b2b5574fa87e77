package hostsdk

import (
	"context"
	"encoding/json"
	"errors"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/tierhost/tierhost/host-sdk/internal/optest"
	"github.com/tierhost/tierhost/plugin"
)

// TestOptions say what [Test] runs, and who hears of it.
type TestOptions struct {
	// Filter keeps the cases whose path in the app holds it.
	Filter string
	// OnResult hears of each case as it ends.
	OnResult func(TestResult)
	// Watch, if set, hears of each round. Another follows each change to the app or its cases, until the context ends.
	Watch func([]TestResult)
}

// A TestResult is the outcome of a case, or of the check that every op loads.
type TestResult struct {
	Name     string        `json:"name"`
	Failure  string        `json:"failure"` // Empty if it passed.
	Logs     string        `json:"logs"`
	Duration time.Duration `json:"duration_ns"`
}

// Test runs the cases in an app's tests folder, each on empty throwaway data and with no network. A case that fails is no error.
func Test(ctx context.Context, options Options, what TestOptions) (results []TestResult, err error) {
	err = withTester(options, false, func(tester *optest.Tester) error {
		for {
			if results, err = runTests(ctx, tester, what); err != nil || what.Watch == nil {
				return err
			}
			what.Watch(results)
			if tester.AwaitChange(ctx); ctx.Err() != nil {
				return nil
			}
		}
	})
	return results, err
}

func runTests(ctx context.Context, tester *optest.Tester, what TestOptions) (results []TestResult, err error) {
	err = tester.Run(ctx, what.Filter, func(result optest.Result) {
		if results = append(results, TestResult(result)); what.OnResult != nil {
			what.OnResult(TestResult(result))
		}
	})
	return results, err
}

// A Replayed run is today's code, run against a record.
type Replayed struct {
	// Difference is the first one from the record, or empty.
	Difference string
	Logs       string
	// Recorded is the text of a case that expects what was recorded. Today expects today's outcome
	// instead, and is nil if the host calls differ.
	Recorded, Today []byte
}

// Replay answers an op's host calls from a run's record, as GET /api/runs/{id} gives it, and touches no data.
func Replay(ctx context.Context, options Options, record json.RawMessage) (replayed Replayed, err error) {
	err = withTester(options, false, func(tester *optest.Tester) error {
		if problems := startProblems(tester.Workspace.Last()); len(problems) > 0 {
			return plugin.ProblemsError(plugin.CodeBadRequest, problems...)
		}
		replay, err := tester.Replay(ctx, record)
		replayed = Replayed(replay)
		return err
	})
	return replayed, err
}

// withTester gives use the app and its tiers, without its data. They log nothing, as all that they would say is reported.
func withTester(options Options, parity bool, use func(*optest.Tester) error) error {
	options, err := options.Locate()
	if err != nil {
		return err
	}
	options.Logger = hclog.NewNullLogger()
	workspace := options.workspace(parity)
	tiers, err := options.registry(workspace)
	if err != nil {
		return err
	}
	return errors.Join(use(&optest.Tester{Workspace: workspace, Tiers: tiers, EmbedderCalls: options.embedderCalls()}), tiers.Close())
}
