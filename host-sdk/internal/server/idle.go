package server

import (
	"context"
	"math"
	"time"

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
func (a *App) StopIfIdle() bool { return !a.hasWorkBesideOps() && a.Engine.StopIfIdle() }

func (a *App) hasWorkBesideOps() bool {
	return time.Since(time.Unix(0, a.lastJobAt.Load())) < jobPickupTime ||
		a.poller.IsBusy() || a.git.IsBusy() || a.follower != nil && a.follower.IsMoving()
}

// An Outlook says when a closed app has work.
type Outlook struct {
	IsDue bool      // It has some now, and must be opened.
	Next  time.Time // When to look again, or the zero time if only a change can bring work.
}

// Inspect finds out when an app has work, without opening it or starting its tiers. The config needs no Tiers.
// Only if askGit is set does it ask a linked repository, which can take long.
func Inspect(ctx context.Context, db *database.DB, config AppConfig, askGit bool) (outlook Outlook, err error) {
	state, now := config.Workspace.Last(), db.Now()
	if config.Now != nil {
		now = config.Now()
	}
	manifest, nextLook := state.Manifest, time.Time{}
	if config.Release == "" {
		err = release.Withdraw(ctx, db)
	} else if manifest, err = release.ActiveManifest(db.Direct()); err == nil {
		outlook.IsDue, nextLook, err = inspectReleases(ctx, db, config, askGit)
	}
	if err != nil {
		return outlook, err
	}
	due, err := trigger.NextDue(db.Direct(), manifest, state.Settings, now)
	if err != nil {
		return outlook, err
	}
	runsDue, err := nextRunDue(db.Direct())
	due = min(due, runsDue)
	outlook.IsDue = outlook.IsDue || due <= now.UnixMilli()
	if !nextLook.IsZero() {
		due = min(due, now.Add(nextLook.Sub(db.Now())).UnixMilli())
	}
	if due != math.MaxInt64 {
		outlook.Next = time.Now().Add(time.UnixMilli(due).Sub(now))
	}
	return outlook, err
}

func inspectReleases(ctx context.Context, db *database.DB, config AppConfig, askGit bool) (isDue bool, next time.Time, err error) {
	if isDue, err = release.IsUntried(ctx, db); isDue || err != nil {
		return isDue, next, err
	}
	git := &gitsync.Syncer{Site: config.site(db, config.secrets(db)), Log: config.Log}
	if !askGit {
		next, err = git.Due()
		return false, next, err
	}
	next, isDue, err = git.Sync(ctx)
	return isDue, next, err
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
