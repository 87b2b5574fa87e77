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

	"github.com/hashicorp/go-hclog"

	"github.com/tierhost/tierhost/host-sdk/internal/app"
	"github.com/tierhost/tierhost/host-sdk/internal/base/errcode"
	"github.com/tierhost/tierhost/host-sdk/internal/check"
	"github.com/tierhost/tierhost/host-sdk/internal/parity"
	"github.com/tierhost/tierhost/host-sdk/internal/tier"
	"github.com/tierhost/tierhost/plugin"
	"github.com/tierhost/tierhost/records/database"
	"github.com/tierhost/tierhost/records/releases"
	"github.com/tierhost/tierhost/records/runs"
)

const (
	// retryInterval spaces the attempts at a release that this machine cannot run, as its packages may yet be installed.
	retryInterval = 3 * time.Second
	// lastFile, in the data directory, holds the number of the last release that this host could run.
	lastFile = "release"
)

// A Follower moves a workspace to each release that becomes active, once it has proved that it runs here.
type Follower struct {
	Name      string
	DB        *database.DB
	Workspace *app.Workspace
	Tiers     *tier.Registry
	Log       hclog.Logger

	serving app.Release
	refused int // The number of the last release that could not be run.
	retryAt time.Time
}

// Start goes to the active release or, failing that, to the last that this host ran. A guest takes the active one as it is.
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
	text, _ := os.ReadFile(filepath.Join(f.Workspace.DataDir, lastFile)) // A new host has none.
	number, _ := strconv.Atoi(string(text))
	if last, err := releases.Get(f.DB.Direct(), number); err != nil || number == active.Number || f.adopt(ctx, last) != nil {
		return plugin.Errorf(plugin.CodeBadRequest, "release %d cannot run here: %v", active.Number, failure)
	}
	f.stayBehind(active.Number, failure)
	return nil
}

// Look moves to the active release, if that is another. It is called from one goroutine.
func (f *Follower) Look(ctx context.Context) {
	active, err := releases.Active(f.DB.Direct())
	switch {
	case err != nil: // Whoever pings the database reports that.
	case active.Number == f.serving.Number:
		if f.serving.Behind != "" {
			f.serving.Behind = ""
			f.Workspace.Serve(f.serving)
		}
	case active.Number != f.refused || time.Now().After(f.retryAt):
		if err := f.adopt(ctx, active); err != nil && ctx.Err() == nil {
			f.stayBehind(active.Number, err)
		}
	}
}

func (f *Follower) stayBehind(active int, cause error) {
	f.refused, f.retryAt = active, time.Now().Add(retryInterval)
	if reason := fmt.Sprintf("release %d cannot run here, so this host stays on release %d: %v", active, f.serving.Number, cause); reason != f.serving.Behind {
		f.serving.Behind = reason
		f.Workspace.Serve(f.serving)
		f.Log.Error(reason)
	}
}

func (f *Follower) restore(r releases.Release) (app.Release, error) {
	restored := app.Release{Number: r.Number, Static: &app.Static{Digest: r.StaticVersion}}
	files, err := runs.GetProgram(f.DB.Direct().Patient(), r.ProgramVersion)
	if err == nil {
		restored.Version, err = app.RestoreVersion(files)
	}
	if err == nil {
		restored.Static.Files, err = runs.GetProgram(f.DB.Direct().Patient(), r.StaticVersion)
	}
	return restored, err
}

func (f *Follower) adopt(ctx context.Context, r releases.Release) error {
	if r.Name != f.Name {
		return fmt.Errorf("it is of another app, %q", r.Name)
	}
	next, err := f.restore(r)
	if err != nil {
		return err
	}
	settings := f.Workspace.Last().Settings
	source := tier.Source{Program: next.Program, Parity: parity.Of(settings).RestrictsProgram()}
	// Holding the program keeps it loaded, and its tier running, until the calls have moved over.
	lease, loadErr := f.Tiers.Acquire(ctx, next.Manifest.Language, source)
	if loadErr == nil {
		defer lease.Release()
	}
	if needed := viewOf(r).Packages; len(needed) > 0 && (loadErr == nil || plugin.AsError(loadErr).Code == plugin.CodeUpstreamFailed) {
		loaded, _ := inventory(ctx, f.Tiers, next.Version, settings) // It fails as loadErr does.
		loadErr = cmp.Or(comparePackages(needed, loaded.Packages), loadErr)
	}
	if loadErr != nil {
		return loadErr
	}
	if problems := check.Program(ctx, next.Version, settings, f.Tiers); len(problems) > 0 {
		return plugin.ProblemsError(plugin.CodeUpstreamFailed, problems...)
	}
	f.serving = next
	f.Workspace.Serve(next)
	f.Log.Info(fmt.Sprintf("serving release %d", r.Number))
	if err := os.WriteFile(filepath.Join(f.Workspace.DataDir, lastFile), []byte(strconv.Itoa(r.Number)), 0o600); err != nil {
		f.Log.Warn("cannot note the release", "error", err)
	}
	return nil
}

func comparePackages(needed, have []plugin.Package) error {
	var faults []string
	for _, p := range needed {
		switch other := slices.IndexFunc(have, func(h plugin.Package) bool { return h.Name == p.Name && !slices.Contains(needed, h) }); {
		case slices.Contains(have, p):
		case other >= 0:
			faults = append(faults, fmt.Sprintf("it needs %s %s, and this machine has %s", p.Name, p.Version, have[other].Version))
		default:
			faults = append(faults, fmt.Sprintf("it needs %s %s, which this machine lacks", p.Name, p.Version))
		}
	}
	if len(faults) == 0 {
		return nil
	}
	return errors.New(strings.Join(faults, "; ") + "; install those versions in the host's folder")
}
