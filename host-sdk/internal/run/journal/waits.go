package journal

import (
	"cmp"
	"context"
	"errors"
	"math"
	"time"

	"github.com/tierhost/tierhost/host-sdk/internal/app"
	"github.com/tierhost/tierhost/host-sdk/internal/base/errcode"
	"github.com/tierhost/tierhost/host-sdk/internal/base/jsonobject"
	"github.com/tierhost/tierhost/host-sdk/internal/effect"
	"github.com/tierhost/tierhost/host-sdk/internal/run/executor"
	"github.com/tierhost/tierhost/plugin"
	"github.com/tierhost/tierhost/records/canon"
	"github.com/tierhost/tierhost/records/database"
	"github.com/tierhost/tierhost/records/runs"
)

func (j *Journal) sleep(ctx context.Context, args jsonobject.Object) ([]byte, error) {
	delay, err := readDuration(args, "duration")
	if err != nil {
		return nil, err
	}
	if delay < 0 {
		return nil, errcode.BadRequest(`a sleep needs a duration, such as "1h30m"`)
	}
	return j.await(ctx, runs.Sleep, runs.Sleep, delay, args, func(database.Tx, *runs.Entry) error { return nil })
}

// readWait reads the arguments of a wait. what says what its name is.
func readWait(args jsonobject.Object, what string) (name string, timeout time.Duration, err error) {
	name, nameErr := args.String("name")
	if nameErr != nil {
		nameErr = errcode.BadRequest("%s must be a string, not %.50s", what, args.Value("name"))
	}
	options, optionsErr := args.Options("options", "timeout")
	timeout, timeoutErr := readDuration(options, "timeout")
	return name, timeout, cmp.Or(nameErr, executor.CheckName(what, name), optionsErr, timeoutErr)
}

func (j *Journal) wait(ctx context.Context, args jsonobject.Object) ([]byte, error) {
	name, timeout, err := readWait(args, "a signal's name")
	if err != nil {
		return nil, err
	}
	return j.await(ctx, runs.Wait, name, timeout, args, func(tx database.Tx, entry *runs.Entry) (err error) {
		if entry.Value, err = runs.TakeSignal(tx, j.Run.ID, name, deadlineOf(entry)); entry.Value != "" {
			entry.Status = runs.Completed
		}
		return err
	})
}

func deadlineOf(entry *runs.Entry) int64 { return cmp.Or(entry.WakeAt, math.MaxInt64) }

// A RecordedJob answers a wait for a run that only a recording knows. It returns null for a wait that timed out,
// and nil for one that is not recorded.
type RecordedJob func(id string, occurrence int) []byte

// waitForJob answers jobs_wait. The sweep wakes a run whose job has finished.
func (j *Journal) waitForJob(ctx context.Context, args jsonobject.Object) ([]byte, error) {
	id, timeout, err := readWait(args, "a run's id")
	if err != nil {
		return nil, err
	}
	if id == j.Run.ID {
		return nil, errcode.BadRequest("a run cannot wait for itself; pass the id that ctx.jobs.start returned")
	}
	return j.await(ctx, runs.Job, id, timeout, args, func(tx database.Tx, entry *runs.Entry) error {
		report, err := j.reportIfFinished(tx, entry)
		if failure := plugin.AsError(errcode.Add(err)); failure != nil && failure.Code == plugin.CodeNotFound {
			// It is stored, because a replay must fail in the same way.
			entry.Status, entry.Value = runs.Failed, hostError("jobs_wait", failure).encode()
			return nil
		}
		if !canon.IsNull(report) {
			entry.Status, entry.Value = runs.Completed, string(report)
		}
		return err
	})
}

// FindJob returns a run for a member. Another member's run looks like one that does not exist.
func FindJob(tx database.Tx, member, id string) (*runs.Run, error) {
	found, err := runs.Get(tx, id)
	if err == nil && !app.MayActFor(member, found.Member) {
		return nil, runs.NoSuchRun(id)
	}
	return found, err
}

func (j *Journal) reportIfFinished(tx database.Tx, entry *runs.Entry) ([]byte, error) {
	if j.RecordedJob != nil {
		if report := j.RecordedJob(entry.Name, entry.Occurrence); report != nil {
			return report, nil
		}
	}
	job, err := FindJob(tx, j.Run.Member, entry.Name)
	if err != nil || job.FinishedAt == 0 || job.FinishedAt > deadlineOf(entry) {
		return nil, err
	}
	return runs.Report(tx, job)
}

// await handles a sleep or a wait. check finishes the entry if what it waits for has happened in time.
// Otherwise its result is null once delay has passed; a negative delay never does.
func (j *Journal) await(
	ctx context.Context, kind, name string, delay time.Duration, args jsonobject.Object,
	check func(database.Tx, *runs.Entry) error,
) ([]byte, error) {
	entry, err := j.reach(kind, name, args)
	if err != nil {
		return nil, err
	}
	if entry.Status.Finished() {
		return j.answer(&entry), nil
	}
	// A run that waits for many jobs comes by each of them at every activation, so it writes only if one is over.
	if probe := entry; kind == runs.Job && entry.Status == runs.Waiting && deadlineOf(&entry) > j.now() {
		if err := check(j.DB.Direct(), &probe); err == nil && !probe.Status.Finished() {
			return j.answer(&entry), nil
		}
	}
	if isNew := entry.Status == ""; isNew && delay >= 0 {
		entry.WakeAt = j.after(delay)
	}
	entry.Status = runs.Waiting
	err = j.saveWith(ctx, &entry, nil, func(tx database.Tx, stopping bool) error {
		if stopping {
			return effect.ErrStopping
		}
		err := check(tx, &entry)
		if !entry.Status.Finished() && deadlineOf(&entry) <= j.now() {
			entry.Status, entry.Value = runs.Completed, "null"
		}
		return err
	})
	if errors.Is(err, effect.ErrStopping) {
		return j.park(0), nil
	}
	return j.answer(&entry), err
}
