// Package jobs implements ctx.jobs, ctx.emit and ctx.progress, by which an op starts and steers background runs.
package jobs

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/tierhost/tierhost/host-sdk/internal/app"
	"github.com/tierhost/tierhost/host-sdk/internal/base/userfile"
	"github.com/tierhost/tierhost/host-sdk/internal/broker"
	"github.com/tierhost/tierhost/host-sdk/internal/broker/reads"
	"github.com/tierhost/tierhost/host-sdk/internal/run"
	"github.com/tierhost/tierhost/host-sdk/internal/run/journal"
	"github.com/tierhost/tierhost/host-sdk/internal/trigger"
	"github.com/tierhost/tierhost/plugin"
	"github.com/tierhost/tierhost/records/canon"
	"github.com/tierhost/tierhost/records/database"
	"github.com/tierhost/tierhost/records/runs"
)

type handlers struct {
	db     *database.DB
	engine *run.Engine
}

// Handlers returns the calls of ctx.jobs, ctx.emit and ctx.progress.
func Handlers(db *database.DB, engine *run.Engine) []broker.Handler {
	h := handlers{db, engine}
	return []broker.Handler{
		{Name: "jobs_start", Serve: h.start},
		{Name: "jobs_get", Serve: h.get, ReadOnly: true},
		{Name: "jobs_cancel", Serve: h.cancel},
		{Name: "jobs_signal", Serve: h.signal},
		{Name: "emit", Serve: h.emit},
		{Name: "progress", Serve: h.progress, Unrecorded: true, ReadsOutside: true},
	}
}

func (h handlers) start(ctx context.Context, call *broker.Call) ([]byte, error) {
	op, opErr := call.Args.String("op")
	options, optionsErr := call.Args.Options("options", "idempotency_key", "member")
	key, keyErr := options.String("idempotency_key")
	member, memberErr := options.String("member")
	if err := cmp.Or(opErr, optionsErr, keyErr, memberErr); err != nil {
		return nil, err
	}
	member = cmp.Or(member, call.Member)
	if !app.MayActFor(call.Member, member) {
		return nil, plugin.Errorf(plugin.CodeForbidden, "only the member %q can start a run as another", app.SystemMember)
	}
	target := call.Target("op")
	if value := options.Value("idempotency_key"); !canon.IsNull(value) {
		target += fmt.Sprintf(" %.1300s", value)
	}
	return call.Once(ctx, target, func(tx database.Tx) ([]byte, error) {
		id, err := h.engine.StartIn(tx, run.StartRequest{
			Op: op, Member: member, Input: call.Args.Value("input"), Cause: `{"kind":"job"}`, Depth: call.Depth,
			Parent: call.RunID, Key: run.Key{Scope: "member:" + call.Member, Name: key}, OnSkip: call.NoteSkip,
		})
		return fmt.Appendf(nil, `{"id":%q}`, id), err
	})
}

func (h handlers) get(ctx context.Context, call *broker.Call) ([]byte, error) {
	id, err := call.Args.String("id")
	if err != nil {
		return nil, err
	}
	member := call.Member
	report := func(_ context.Context, tx database.Tx) ([]byte, error) {
		found, err := journal.FindJob(tx, member, id)
		if err != nil {
			return nil, err
		}
		return runs.Report(tx, found)
	}
	inSnapshot := func(ctx context.Context) (answer []byte, err error) {
		err = h.db.Read(func(tx database.Tx) (err error) {
			answer, err = report(ctx, tx)
			return err
		})
		return answer, err
	}
	return call.Read(ctx, h.db, reads.Read{Topic: runs.Topic, Fetch: report, First: inSnapshot})
}

// cancel does not refuse a run that has finished, because its caller cannot know that it has not.
func (h handlers) cancel(ctx context.Context, call *broker.Call) ([]byte, error) {
	id, err := call.Args.String("id")
	if err != nil {
		return nil, err
	}
	return call.Once(ctx, call.Target("id"), func(tx database.Tx) ([]byte, error) {
		if _, err := journal.FindJob(tx, call.Member, id); err != nil {
			return nil, err
		}
		job, err := runs.Lock(tx, id)
		if err != nil || job.Status.Finished() {
			return []byte(`{"cancelled":false}`), err
		}
		return []byte(`{"cancelled":true}`), h.engine.CancelIn(tx, job)
	})
}

func (h handlers) signal(ctx context.Context, call *broker.Call) ([]byte, error) {
	id, idErr := call.Args.String("id")
	name, nameErr := call.Args.String("name")
	if err := cmp.Or(idErr, nameErr); err != nil {
		return nil, err
	}
	return call.Once(ctx, call.Target("id", "name"), func(tx database.Tx) ([]byte, error) {
		found, err := journal.FindJob(tx, call.Member, id)
		if err != nil {
			return nil, err
		}
		return []byte("null"), h.engine.SignalIn(tx, found.ID, name, call.Args.Value("payload"))
	})
}

func (h handlers) emit(ctx context.Context, call *broker.Call) ([]byte, error) {
	name, err := call.Args.String("event")
	if err != nil {
		return nil, err
	}
	warnOfMisspelling(call, name)
	event := trigger.Event{
		Name: name, Payload: call.Args.Value("payload"), Member: call.Member, Run: call.RunID, Depth: call.Depth, OnSkip: call.NoteSkip,
	}
	return call.Once(ctx, call.Target("event"), func(tx database.Tx) ([]byte, error) {
		ids, err := trigger.Emit(tx, h.engine, event)
		if err != nil {
			return nil, err
		}
		return broker.Encode(map[string]any{"runs": ids})
	})
}

// warnOfMisspelling only warns, because an event need be neither declared nor listened for.
func warnOfMisspelling(call *broker.Call, event string) {
	known := slices.AppendSeq(slices.Sorted(maps.Keys(call.Manifest.Events)), maps.Keys(call.Manifest.Listeners))
	if nearest := userfile.Nearest(event, known); nearest != "" && !slices.Contains(known, event) {
		call.Warn(fmt.Sprintf("nothing listens for the event %.70q; did you mean %q?", event, nearest))
	}
}
