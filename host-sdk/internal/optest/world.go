package optest

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"sync/atomic"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/tierhost/tierhost/host-sdk/internal/base/clip"
	"github.com/tierhost/tierhost/host-sdk/internal/broker"
	"github.com/tierhost/tierhost/host-sdk/internal/runner"
	"github.com/tierhost/tierhost/host-sdk/internal/service/recordline"
	"github.com/tierhost/tierhost/host-sdk/internal/stack"
	"github.com/tierhost/tierhost/records"
	"github.com/tierhost/tierhost/records/database"
	"github.com/tierhost/tierhost/records/secrets"
)

const (
	maxDepth = 1000
	// maxActivations ends a case whose runs would go on for ever, as they sleep in no time.
	maxActivations = 500
	maxLogBytes    = 32 << 10
	// secretKey only guards stand-in values.
	secretKey = "0000000000000000000000000000000000000000000000000000000000000000"
)

// A world is the throwaway data, clock and network of one case.
type world struct {
	*Tester
	*stack.Stack
	db      *database.DB
	network *network
	ahead   atomic.Int64 // Of the real clock.
	logs    *clip.Buffer

	// Of the call in hand.
	recording atomic.Pointer[recording]
	signals   []Signal
	approvals []string
	steps     int
	failed    []runner.Run
}

// play runs a case, and returns the outcome of the last call that it made, and what all of them printed.
func (t *Tester) play(ctx context.Context, c *Case) (last runner.Run, logs string, err error) {
	w := &world{Tester: t, logs: clip.New(maxLogBytes)}
	if w.network, err = newNetwork(c); err != nil {
		return last, "", err
	}
	dir, err := os.MkdirTemp(t.Tiers.ScratchDir(), "case-")
	if err != nil {
		return last, "", err
	}
	defer os.RemoveAll(dir)
	if w.db, err = database.OpenSQLite(ctx, dir); err != nil {
		return last, "", err
	}
	defer w.db.Close()
	w.Stack, err = stack.New(stack.Parts{
		DB: w.db, Workspace: t.Workspace, Tiers: t.Tiers, Secrets: secrets.NewStore(w.db, secretKey, ""), Log: hclog.NewNullLogger(),
		Now:     func() time.Time { return time.Now().Add(time.Duration(w.ahead.Load())) },
		Observe: w.observe,
		Added:   t.Added, Network: w.network.transport, Recorded: w.recorded,
	})
	if err != nil {
		return last, "", err
	}
	defer w.Jobs.Recorder.Flush()
	last, err = w.run(ctx, c)
	return last, w.logs.String(), err
}

// observe is called from the goroutine that plays the case.
func (w *world) observe(run runner.Run) {
	_, _ = io.WriteString(w.logs, run.Logs)
	if run.Status.Finished() && run.Err != nil {
		w.failed = append(w.failed, run)
	}
}

func (w *world) recorded() broker.Recording {
	if r := w.recording.Load(); r != nil {
		return r.answer
	}
	return nil
}

func (w *world) run(ctx context.Context, c *Case) (last runner.Run, err error) {
	if err := w.seed(ctx, c.Records); err != nil {
		return last, err
	}
	for i, call := range c.Calls {
		if last, err = w.call(ctx, call); err != nil {
			return last, fmt.Errorf("call %d, of %s: %w", i+1, call.Op, err)
		}
	}
	return last, cmp.Or(w.network.unused(), w.checkRecords(c.RecordsAfter))
}

func (w *world) seed(ctx context.Context, lines []json.RawMessage) error {
	state := w.Workspace.Last()
	for name := range state.Manifest.Secrets {
		if err := w.Jobs.Masks.Secrets.Set(ctx, name, "stand-in-for-"+name); err != nil {
			return err
		}
	}
	return records.NewStore(w.db).Import(ctx, func(restore records.Restore) error {
		for i, text := range lines {
			line, err := recordline.Parse(text, &state.Settings.Limits)
			if err == nil {
				err = cmp.Or(broker.CheckDeclared(state.Manifest, recordline.Scope(line.Collection), line.Collection.Name),
					restore(line.Collection, line.Record, broker.RecordLimits(line.Collection, &state.Settings.Limits)))
			}
			if err != nil {
				return fmt.Errorf("records[%d]: %w", i, err)
			}
		}
		return nil
	})
}

func (w *world) checkRecords(lines []json.RawMessage) error {
	for i, text := range lines {
		want, err := recordline.Parse(text, &w.Workspace.Last().Settings.Limits)
		if err == nil && want.ID == "" {
			err = errors.New(`it needs an id, or "$any"`)
		}
		if err = cmp.Or(err, broker.CheckDeclared(w.Workspace.Last().Manifest, recordline.Scope(want.Collection), want.Collection.Name)); err != nil {
			return fmt.Errorf("records_after[%d]: %w", i, err)
		}
		matched, nearest := false, difference(want.Data, nil)
		err = records.NewStore(w.db).Export(func(c records.Collection, got records.Record) error {
			if c == want.Collection && (want.ID == got.ID || want.ID == anything) && !matched {
				if nearest = difference(want.Data, got.Data); nearest == "" && want.Version != 0 && want.Version != got.Version {
					nearest = fmt.Sprintf("its version is %d, not %d", got.Version, want.Version)
				}
				matched = nearest == ""
			}
			return nil
		})
		if err != nil || nearest != "" {
			return cmp.Or(err, fmt.Errorf("the record %q of %s differs:\n%s", want.ID, want.Collection.Name, nearest))
		}
	}
	return nil
}
