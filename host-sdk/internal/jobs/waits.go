package jobs

import (
	"cmp"
	"context"
	"errors"
	"math"
	"time"

	"github.com/tierhost/tierhost/host-sdk/internal/base/jsonobject"
	"github.com/tierhost/tierhost/host-sdk/internal/broker"
	"github.com/tierhost/tierhost/plugin"
	"github.com/tierhost/tierhost/records/database"
	"github.com/tierhost/tierhost/records/runs"
)

func (j *journal) sleep(ctx context.Context, args jsonobject.Object) ([]byte, error) {
	delay, err := duration(args, "duration")
	if err == nil && delay < 0 {
		err = plugin.Errorf(plugin.CodeBadRequest, `a sleep needs a duration, such as "1h30m"`)
	}
	if err != nil {
		return nil, err
	}
	return j.await(ctx, runs.Sleep, runs.Sleep, delay, args)
}

func (j *journal) wait(ctx context.Context, args jsonobject.Object) ([]byte, error) {
	name, nameErr := args.String("name")
	options, optionsErr := args.Options("options", "timeout")
	timeout, timeoutErr := duration(options, "timeout")
	if err := cmp.Or(nameErr, checkName("a signal's name", name), optionsErr, timeoutErr); err != nil {
		return nil, err
	}
	return j.await(ctx, runs.Wait, name, timeout, args)
}

// await comes to null after delay, unless that is negative. A wait comes to its signal's payload if that was sent first.
func (j *journal) await(ctx context.Context, kind, name string, delay time.Duration, args jsonobject.Object) ([]byte, error) {
	entry, err := j.reach(kind, name, args)
	if err != nil {
		return nil, err
	}
	if entry.Status.Finished() {
		return j.answer(&entry), nil
	}
	if entry.Status == "" && delay >= 0 {
		entry.WakeAt = j.after(delay)
	}
	entry.Status = runs.Waiting
	err = j.store(ctx, &entry, func(tx database.Tx, run *runs.Run) (err error) {
		if err := refuseIfStopping(tx, run); err != nil {
			return err
		}
		if kind == runs.Wait {
			entry.Value, err = runs.TakeSignal(tx, run.ID, name, cmp.Or(entry.WakeAt, math.MaxInt64))
		}
		if isOver := entry.WakeAt > 0 && entry.WakeAt <= j.a.engine.now(); isOver || entry.Value != "" {
			entry.Status, entry.Value = runs.Completed, cmp.Or(entry.Value, "null")
		}
		return err
	})
	if errors.Is(err, broker.ErrStopping) {
		return j.park(0), nil
	}
	return j.answer(&entry), err
}
