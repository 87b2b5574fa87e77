package journal

import (
	"cmp"
	"context"
	"errors"
	"math"
	"time"

	"github.com/tierhost/tierhost/host-sdk/internal/base/errcode"
	"github.com/tierhost/tierhost/host-sdk/internal/base/jsonobject"
	"github.com/tierhost/tierhost/host-sdk/internal/effect"
	"github.com/tierhost/tierhost/host-sdk/internal/run/executor"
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
	return j.await(ctx, runs.Sleep, runs.Sleep, delay, args)
}

func (j *Journal) wait(ctx context.Context, args jsonobject.Object) ([]byte, error) {
	name, nameErr := args.String("name")
	options, optionsErr := args.Options("options", "timeout")
	timeout, timeoutErr := readDuration(options, "timeout")
	if err := cmp.Or(nameErr, executor.CheckName("a signal's name", name), optionsErr, timeoutErr); err != nil {
		return nil, err
	}
	return j.await(ctx, runs.Wait, name, timeout, args)
}

// await handles a sleep or a wait. Its result is null once delay has passed; a negative delay never does.
// The result of a wait is its signal's payload, if that was sent before then.
func (j *Journal) await(ctx context.Context, kind, name string, delay time.Duration, args jsonobject.Object) ([]byte, error) {
	entry, err := j.reach(kind, name, args)
	if err != nil {
		return nil, err
	}
	if entry.Status.Finished() {
		return j.answer(&entry), nil
	}
	if isNew := entry.Status == ""; isNew && delay >= 0 {
		entry.WakeAt = j.after(delay)
	}
	entry.Status = runs.Waiting
	err = j.saveWith(ctx, &entry, func(tx database.Tx, stopping bool) (err error) {
		if stopping {
			return effect.ErrStopping
		}
		if kind == runs.Wait {
			entry.Value, err = runs.TakeSignal(tx, j.Run.ID, name, cmp.Or(entry.WakeAt, math.MaxInt64))
		}
		timeIsUp := entry.WakeAt > 0 && entry.WakeAt <= j.now()
		if timeIsUp || entry.Value != "" {
			entry.Status, entry.Value = runs.Completed, cmp.Or(entry.Value, "null")
		}
		return err
	})
	if errors.Is(err, effect.ErrStopping) {
		return j.park(0), nil
	}
	return j.answer(&entry), err
}
