package trigger

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/tierhost/tierhost/host-sdk/internal/app"
	"github.com/tierhost/tierhost/host-sdk/internal/run"
	"github.com/tierhost/tierhost/records/database"
	"github.com/tierhost/tierhost/records/runs"
)

const (
	// scheduleRetry is how soon a slot is tried again whose run could not be started.
	scheduleRetry = time.Second
	// abandonedAfter is how overdue a schedule that this host lacks must be for no host to have it.
	abandonedAfter = time.Minute
)

// FireSchedules starts a run for each schedule that is due, and forgets those that the manifest no longer has.
// It returns the time until the next slot, or a negative duration if there is none.
func FireSchedules(ctx context.Context, engine *run.Engine) (next time.Duration, err error) {
	state, next := engine.Workspace.Last(), -1
	if state.Release.Behind != "" {
		return next, nil // Schedules are left to the hosts that serve the active release.
	}
	slots, err := runs.NextSlots(engine.DB.Direct())
	if err != nil {
		return next, err
	}
	var errs []error
	for name, slot := range slots {
		if _, declared := state.Manifest.Schedules[name]; !declared && isAbandoned(engine, slot) {
			errs = append(errs, forget(ctx, engine, name))
		}
	}
	for name, schedule := range state.Manifest.Schedules {
		slot := slots[name]
		if slot <= engine.Now().UnixMilli() {
			if slot, err = fire(ctx, engine, state, schedule); err != nil {
				errs, slot = append(errs, err), engine.Now().Add(scheduleRetry).UnixMilli()
			}
		}
		wait := max(0, time.UnixMilli(slot).Sub(engine.Now()))
		if slot > 0 && (next < 0 || wait < next) {
			next = wait
		}
	}
	return next, errors.Join(errs...)
}

// isAbandoned reports whether no other host has a schedule. One that had it would keep its slot from falling behind.
func isAbandoned(engine *run.Engine, slot int64) bool {
	return !engine.DB.Shared() || slot < engine.Now().Add(-abandonedAfter).UnixMilli()
}

func forget(ctx context.Context, engine *run.Engine, name string) error {
	return engine.DB.Write(ctx, func(tx database.Tx) error {
		slot, err := runs.LockSchedule(tx, name)
		if err != nil || !isAbandoned(engine, slot) {
			return err
		}
		return runs.SetNextSlot(tx, name, 0)
	})
}

// fire advances a schedule in the transaction that starts its run, so that each slot fires once.
// All the slots that were missed make one run. It returns the next slot, or 0 if there is none.
func fire(ctx context.Context, engine *run.Engine, state *app.State, schedule app.Schedule) (nextSlot int64, err error) {
	err = engine.DB.Write(ctx, func(tx database.Tx) error {
		stored, err := runs.LockSchedule(tx, schedule.Name)
		now := engine.Now()
		if err != nil || stored > now.UnixMilli() {
			nextSlot = stored // Another host has fired it.
			return err
		}
		next := schedule.Next(now)
		if isNew := stored == 0; !isNew {
			var slot time.Time
			slot, next = latestSlot(schedule, time.UnixMilli(stored), now)
			_, err := engine.StartIn(tx, run.StartRequest{
				State: state, Op: schedule.Op, Member: schedule.Member,
				Cause: cause("schedule", "slot", slot.UTC().Format(time.RFC3339)),
			})
			if err != nil {
				return fmt.Errorf("the schedule of %s: %w", schedule.Op, err)
			}
		}
		if !next.IsZero() {
			nextSlot = next.UnixMilli()
		}
		return runs.SetNextSlot(tx, schedule.Name, nextSlot)
	})
	return nextSlot, err
}

// latestSlot returns the last slot from first up to now, and the one after it.
func latestSlot(schedule app.Schedule, first, now time.Time) (latest, next time.Time) {
	latest, next = first, schedule.Next(first)
	for !next.IsZero() && !next.After(now) {
		latest, next = next, schedule.Next(next)
	}
	return latest, next
}
