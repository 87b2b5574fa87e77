package jobs

import (
	"context"
	"math"

	"github.com/tierhost/tierhost/host-sdk/internal/broker"
	"github.com/tierhost/tierhost/plugin"
	"github.com/tierhost/tierhost/records/canon"
	"github.com/tierhost/tierhost/records/database"
	"github.com/tierhost/tierhost/records/runs"
)

// progress stores a background run's progress. In a sync call, which nobody could ask about, it does nothing.
func (h handlers) progress(ctx context.Context, call *broker.Call) ([]byte, error) {
	value := call.Args.Value("value")
	if limit := call.Settings.Limits.ProgressBytes; int64(len(value)) > limit {
		return nil, plugin.Errorf(plugin.CodePayloadTooLarge,
			"the progress is %d bytes and limits.progress_bytes is %d; report less", len(value), limit)
	}
	if !call.Background {
		return nil, nil
	}
	stored, err := runs.GetProgress(h.db.Direct(), call.RunID)
	if err != nil {
		return nil, err
	}
	next := runs.Progress{Value: value, OutsideSteps: stored.OutsideSteps}
	if call.Manifest.Ops[call.Op].Durable && canon.IsNull(call.Args.Value("step")) {
		// A replay makes the earlier reports again, which must not move the progress back.
		next.OutsideSteps, _ = call.Charge("progress outside steps", 1, math.MaxInt64)
		if next.OutsideSteps <= stored.OutsideSteps {
			return nil, nil
		}
	}
	return nil, h.db.Write(ctx, func(tx database.Tx) error { return runs.PutProgress(tx, call.RunID, next) })
}
