package server

import (
	"context"
	"errors"
	"math"
	"time"

	"github.com/tierhost/tierhost/host-sdk/internal/app"

	"github.com/tierhost/tierhost/host-sdk/internal/release"
	"github.com/tierhost/tierhost/host-sdk/internal/release/gitsync"
	"github.com/tierhost/tierhost/host-sdk/internal/trigger"
	"github.com/tierhost/tierhost/records/database"
	"github.com/tierhost/tierhost/records/runs"
)

// jobPickupTime is how long after a job was announced the app counts as busy, since the job is about to begin.
const jobPickupTime = 200 * time.Millisecond

// LastWork returns when the app last had work, which is now if it has some.
func (a *App) LastWork() time.Time {
	if a.hasWorkBesideOps() || a.Engine.IsBusy() {
		return time.Now()
	}
	return time.Unix(0, a.lastResultAt.Load())
}

// StopIfIdle reports whether the app has no running work. It then begins none, and must be closed.
func (a *App) StopIfIdle() bool {
	isJobComing := time.Since(time.Unix(0, a.lastJobAt.Load())) < jobPickupTime
	return !isJobComing && !a.hasWorkBesideOps() && a.Engine.StopIfIdle()
}

func (a *App) hasWorkBesideOps() bool {
	return a.poller.IsBusy() || a.git.IsBusy() || a.follower != nil && a.follower.IsMoving()
}

// An Outlook says when a closed app has work. A zero time means never, unless something changes.
type Outlook struct {
	WorkAt   time.Time // When it must be opened.
	BranchAt time.Time // When [LookAtBranch] is due.
}

// Inspect finds out when an app has work, without opening it. The config needs no Tiers.
// mayDefer is as for [release.Site.StandingWhileClosed].
func Inspect(ctx context.Context, db *database.DB, config AppConfig, mayDefer bool) (outlook Outlook, err error) {
	state, standing := config.Workspace.Last(), release.Settled
	manifest := state.Manifest
	if config.Release == "" {
		err = release.Withdraw(ctx, db)
	} else {
		manifest, standing, outlook.BranchAt, err = inspectReleases(ctx, config.closedSyncer(db), mayDefer)
	}
	if err != nil || standing == release.Untried {
		return Outlook{WorkAt: time.Now()}, err
	}
	now := db.Now()
	if config.Now != nil {
		now = config.Now()
	}
	triggersDue, triggersErr := trigger.NextDue(db.Direct(), manifest, state.Settings, now)
	runsDue, runsErr := nextRunDue(db.Direct())
	if due := min(triggersDue, runsDue); due != math.MaxInt64 {
		outlook.WorkAt = time.Now().Add(max(0, time.UnixMilli(due).Sub(now)))
	}
	return outlook, errors.Join(triggersErr, runsErr)
}

// inspectReleases returns the manifest whose schedules and polls this host would fire.
func inspectReleases(
	ctx context.Context, git *gitsync.Syncer, mayDefer bool,
) (manifest *app.Manifest, standing release.Standing, branchAt time.Time, err error) {
	manifest = new(app.Manifest)
	standing, err = git.StandingWhileClosed(ctx, mayDefer)
	if err == nil && standing != release.Refused {
		manifest, err = release.ActiveManifest(git.DB.Direct())
	}
	if err == nil {
		branchAt, err = git.Due()
	}
	if !branchAt.IsZero() {
		branchAt = time.Now().Add(max(0, branchAt.Sub(git.DB.Now())))
	}
	return manifest, standing, branchAt, err
}

// LookAtBranch asks a closed app's linked repository, which can take long. It reports whether there is a commit to build.
func LookAtBranch(ctx context.Context, db *database.DB, config AppConfig) (needsBuild bool, err error) {
	_, needsBuild, err = config.closedSyncer(db).Sync(ctx)
	return needsBuild, err
}

func (c *AppConfig) closedSyncer(db *database.DB) *gitsync.Syncer {
	return &gitsync.Syncer{Site: c.site(db, c.secrets(db)), Log: c.Log}
}

// nextRunDue returns when the first unfinished run needs a host, in Unix milliseconds, or [math.MaxInt64].
func nextRunDue(tx database.Tx) (int64, error) {
	times, err := runs.NextDue(tx)
	if err != nil || times.JobWaiters {
		return 0, err
	}
	if times.Queued > 0 {
		if hasJobs, err := runs.HasJobs(tx); hasJobs || err != nil {
			return 0, err
		}
	}
	due := int64(math.MaxInt64)
	for _, at := range []int64{times.Waiting, times.Running, times.Queued} {
		if at > 0 {
			due = min(due, at)
		}
	}
	return due, nil
}
