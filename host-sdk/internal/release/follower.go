package release

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/google/renameio/v2"
	"github.com/hashicorp/go-hclog"

	"github.com/tierhost/tierhost/host-sdk/internal/app"
	"github.com/tierhost/tierhost/host-sdk/internal/base/errcode"
	"github.com/tierhost/tierhost/host-sdk/internal/base/faultlog"
	"github.com/tierhost/tierhost/host-sdk/internal/base/notify"
	"github.com/tierhost/tierhost/host-sdk/internal/check"
	"github.com/tierhost/tierhost/host-sdk/internal/tier"
	"github.com/tierhost/tierhost/plugin"
	"github.com/tierhost/tierhost/records/database"
	"github.com/tierhost/tierhost/records/programs"
	"github.com/tierhost/tierhost/records/releases"
)

const (
	// retryInterval is how often the host retries a release that cannot run here, in case its packages have been
	// installed since.
	retryInterval = 3 * time.Second
	// lastReleaseFile, in the data directory, holds the number of the last release that this host could run.
	lastReleaseFile = "release"
)

// A Follower moves a workspace to each release that becomes active, after checking that it runs here.
type Follower struct {
	Name      string
	DB        *database.DB
	Workspace *app.Workspace
	Tiers     *tier.Registry
	Log       hclog.Logger

	serving app.Release
}

// Start serves the active release or, if that cannot run here, the last one that this host ran.
// A guest serves the active release without checking it.
func (f *Follower) Start(ctx context.Context, guest bool) error {
	active, err := releases.Active(f.DB.Direct())
	switch {
	case err != nil:
		return fmt.Errorf("%q in %s: %w", f.Name, f.DB, errcode.Add(err))
	case active.Name != f.Name:
		return plugin.Errorf(plugin.CodeNotFound, "%s holds the app %q, not %q", f.DB, active.Name, f.Name)
	case guest:
		restored, err := f.restore(active)
		if err == nil {
			f.Workspace.Serve(restored)
		}
		return err
	}
	failure := f.adopt(ctx, active)
	if failure == nil {
		return nil
	}
	text, _ := os.ReadFile(filepath.Join(f.Workspace.DataDir, lastReleaseFile)) // A new host has no such file.
	number, _ := strconv.Atoi(string(text))
	last, err := releases.Get(f.DB.Direct(), number)
	if err != nil || number == active.Number || f.adopt(ctx, last) != nil {
		return plugin.Errorf(plugin.CodeBadRequest, "release %d cannot run here: %v", active.Number, failure)
	}
	f.reportBehind(active.Number, failure)
	return nil
}

// Follow switches to each release that becomes active, until ctx is done. The caller notifies changed whenever the
// active release may have changed.
func (f *Follower) Follow(ctx context.Context, changed *notify.Signal) {
	faults := faultlog.Log{Logger: f.Log, Message: "cannot read the active release"}
	for {
		next := changed.Next()
		err := f.update(ctx)
		if f.DB.Outage() == nil { // The server already logs outages.
			faults.Report(err)
		}
		var retry <-chan time.Time
		if f.serving.Behind != "" {
			retry = time.After(retryInterval)
		}
		select {
		case <-next:
		case <-retry:
		case <-ctx.Done():
			return
		}
	}
}

func (f *Follower) update(ctx context.Context) error {
	active, err := releases.Active(f.DB.Direct())
	switch {
	case err != nil:
		return err
	case active.Number == f.serving.Number:
		if f.serving.Behind != "" {
			f.serving.Behind = ""
			f.Workspace.Serve(f.serving)
		}
	default:
		if err := f.adopt(ctx, active); err != nil && ctx.Err() == nil {
			f.reportBehind(active.Number, err)
		}
	}
	return nil
}

// reportBehind publishes and logs why this host cannot serve the active release, unless the reason is unchanged.
func (f *Follower) reportBehind(active int, cause error) {
	reason := fmt.Sprintf("release %d cannot run here, so this host stays on release %d: %v",
		active, f.serving.Number, cause)
	if reason != f.serving.Behind {
		f.serving.Behind = reason
		f.Workspace.Serve(f.serving)
		f.Log.Error(reason)
	}
}

func (f *Follower) restore(r releases.Release) (app.Release, error) {
	restored := app.Release{Number: r.Number, Static: &app.Static{Digest: r.StaticVersion}}
	files, err := programs.Get(f.DB.Direct().WithoutTimeout(), r.ProgramVersion)
	if err == nil {
		restored.Version, err = app.RestoreVersion(files)
	}
	if err == nil {
		restored.Static.Files, err = programs.Get(f.DB.Direct().WithoutTimeout(), r.StaticVersion)
	}
	return restored, err
}

// adopt checks that a release can run on this host, and then starts serving it.
func (f *Follower) adopt(ctx context.Context, r releases.Release) error {
	if r.Name != f.Name {
		return fmt.Errorf("it is of another app, %q", r.Name)
	}
	next, err := f.restore(r)
	if err != nil {
		return err
	}
	settings := f.Workspace.Last().Settings
	var loadErr error
	for _, entry := range next.Manifest.Entrypoints {
		// The lease keeps the program loaded, and its tier running, until calls have switched to the new release.
		lease, err := f.Tiers.Acquire(ctx, entry.Language, tier.SourceOf(next.Version, entry, settings))
		if loadErr = cmp.Or(loadErr, err); err == nil {
			defer lease.Release()
		}
	}
	needed := viewOf(r).Packages
	if len(needed) > 0 && (loadErr == nil || plugin.AsError(loadErr).Code == plugin.CodeUpstreamFailed) {
		loaded, _ := inventory(ctx, f.Tiers, next.Version, settings) // Any error would repeat loadErr.
		loadErr = cmp.Or(comparePackages(needed, loaded.Packages), loadErr)
	}
	if loadErr != nil {
		return loadErr
	}
	if problems, _ := check.Program(ctx, next.Version, settings, f.Tiers); len(problems) > 0 {
		return plugin.ProblemsError(plugin.CodeUpstreamFailed, problems...)
	}
	f.serving = next
	f.Workspace.Serve(next)
	f.Log.Info(fmt.Sprintf("serving release %d", r.Number))
	path := filepath.Join(f.Workspace.DataDir, lastReleaseFile)
	if err := renameio.WriteFile(path, []byte(strconv.Itoa(r.Number)), 0o600); err != nil {
		f.Log.Warn("cannot note the release", "error", err)
	}
	return nil
}

func comparePackages(needed, have []plugin.Package) error {
	var faults []string
	for _, p := range needed {
		other := slices.IndexFunc(have, func(h plugin.Package) bool {
			return h.Name == p.Name && !slices.Contains(needed, h)
		})
		switch {
		case slices.Contains(have, p):
		case other >= 0:
			faults = append(faults,
				fmt.Sprintf("it needs %s %s, and this machine has %s", p.Name, p.Version, have[other].Version))
		default:
			faults = append(faults, fmt.Sprintf("it needs %s %s, which this machine lacks", p.Name, p.Version))
		}
	}
	if len(faults) == 0 {
		return nil
	}
	return errors.New(strings.Join(faults, "; ") + "; install those versions in the host's folder")
}
