package hostsdk

import (
	"context"
	"encoding/json"
	"errors"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/tierhost/tierhost/host-sdk/internal/app"
	"github.com/tierhost/tierhost/host-sdk/internal/optest"
	"github.com/tierhost/tierhost/plugin"
)

// TestOptions say what [Test] runs, and how it reports results.
type TestOptions struct {
	// Filter selects the cases whose path within the app contains this string.
	Filter string
	// Smoke also calls each op that has an input schema and no case, with an input made from that schema.
	Smoke bool
	// OnResult, if set, is called as each case finishes.
	OnResult func(TestResult)
	// Watch, if set, is called with the results of each round of tests. Test then runs another round after every
	// change to the app or its cases, until the context is done.
	Watch func([]TestResult)
	// OnWarning, if set, is called before each round with each warning that [Check] would give.
	OnWarning func(Problem)
}

// A TestResult is the outcome of a case, or of the check that every op loads.
type TestResult struct {
	Name     string        `json:"name"`
	Failure  string        `json:"failure"` // Empty if it passed.
	Logs     string        `json:"logs"`
	Duration time.Duration `json:"duration_ns"`
}

// Test runs the cases in an app's tests folder, each on empty temporary data and with no network. A failing case is
// reported in the results, not as an error.
func Test(ctx context.Context, options Options, what TestOptions) (results []TestResult, err error) {
	err = withTester(options, false, func(tester *optest.Tester) error {
		tester.Warn, tester.Smoke = what.OnWarning, what.Smoke
		for {
			if results, err = runTests(ctx, tester, what); err != nil || what.Watch == nil {
				return err
			}
			what.Watch(results)
			tester.AwaitChange(ctx)
			if ctx.Err() != nil {
				return nil
			}
		}
	})
	return results, err
}

func runTests(ctx context.Context, tester *optest.Tester, what TestOptions) (results []TestResult, err error) {
	err = tester.Run(ctx, what.Filter, func(result optest.Result) {
		results = append(results, TestResult(result))
		if what.OnResult != nil {
			what.OnResult(TestResult(result))
		}
	})
	return results, err
}

// Replayed is the result of running the current code against a run's record.
type Replayed struct {
	// Difference describes the first difference from the record. It is empty if there is none.
	Difference string
	Logs       string
	// Recorded is the text of a test case that expects the recorded outcome. Today is the same case, but expects the
	// outcome of the current code. It is nil if the host calls differ.
	Recorded, Today []byte
}

// Replay runs an op again, and answers its host calls from a run's record, as returned by GET /api/runs/{id}. It does
// not touch the app's data.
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

// withTester calls use with a tester that has the app and its tiers, but not its data. Logging is turned off, because
// the results already include everything that would be logged.
func withTester(options Options, parity bool, use func(*optest.Tester) error) error {
	options, err := options.Locate()
	if err != nil {
		return err
	}
	return options.withTesterAt(options.location(), parity, use)
}

func (o Options) withTesterAt(at app.Location, parity bool, use func(*optest.Tester) error) error {
	o.Logger = hclog.NewNullLogger()
	workspace := app.OpenWorkspace(at, parity, o.Logger)
	tiers, err := o.registry(workspace)
	if err != nil {
		return err
	}
	err = use(&optest.Tester{Workspace: workspace, Tiers: tiers, EmbedderCalls: o.embedderCalls()})
	return errors.Join(err, tiers.Close())
}
