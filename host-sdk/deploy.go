package hostsdk

import (
	"context"
	"errors"
	"slices"

	"github.com/tierhost/tierhost/host-sdk/internal/app"
	"github.com/tierhost/tierhost/host-sdk/internal/base/errcode"
	"github.com/tierhost/tierhost/host-sdk/internal/optest"
	"github.com/tierhost/tierhost/host-sdk/internal/release"
)

// A Deployment is the result of [Deploy].
type Deployment struct {
	Report
	Tests []TestResult `json:"tests"`
	// Release is the number of the new, active release. It is 0 if a problem or a failed test prevented it.
	Release int `json:"release"`
}

// Deploy checks an app and runs its tests. If both succeed, it stores the app as the active release. onResult, if not
// nil, is called with the result of each test.
func Deploy(ctx context.Context, options Options, onResult func(TestResult)) (d Deployment, err error) {
	if options, err = options.Locate(); err != nil {
		return d, err
	}
	d.Tests = []TestResult{}
	err = withTester(options, false, func(t *optest.Tester) (err error) {
		state := t.Workspace.Last()
		d.Report, err = checkApp(ctx, options, t)
		if err == nil && len(state.ManifestProblems) == 0 && !app.IsName(state.Manifest.Name) {
			d.Problems = append(d.Problems, Problem{
				File: app.ManifestName, Line: 1,
				Text: "a release is served by its app's name", Fix: `add a "name" of 1 to 200 bytes`,
			})
		}
		if err != nil || len(d.Problems)+len(d.UnsetSecrets) > 0 {
			return err
		}
		d.Tests, err = runTests(ctx, t, TestOptions{OnResult: onResult})
		if err != nil || slices.ContainsFunc(d.Tests, func(r TestResult) bool { return r.Failure != "" }) {
			return err
		}
		draft, err := release.Prepare(ctx, state, options.DataDir, t.Tiers)
		if err == nil && !t.Workspace.Current().Same(state) {
			err = errors.New("the app was edited while it was being checked; deploy again")
		}
		if err != nil {
			d.Problems = append(d.Problems, Problem{Text: err.Error()})
			return ctx.Err()
		}
		d.Release, err = storeRelease(ctx, options, state, draft)
		return err
	})
	return d, err
}

func storeRelease(ctx context.Context, options Options, state *app.State, draft *release.Draft) (int, error) {
	storage, err := options.storage(state)
	if err != nil {
		return 0, err
	}
	db, err := storage.open(ctx)
	if err != nil {
		return 0, err
	}
	defer db.Close()
	stored, err := draft.Store(ctx, db)
	if err != nil {
		return 0, errcode.Add(err)
	}
	return stored.Number, nil
}
