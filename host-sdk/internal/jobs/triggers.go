package jobs

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/tierhost/tierhost/host-sdk/internal/app"
	"github.com/tierhost/tierhost/host-sdk/internal/app/signature"
	"github.com/tierhost/tierhost/plugin"
	"github.com/tierhost/tierhost/records/database"
	"github.com/tierhost/tierhost/records/runs"
)

// fireSchedules starts a run for each schedule that is due, and forgets those that the manifest has dropped.
func (e *Engine) fireSchedules(ctx context.Context, state *app.State) error {
	if state.Release.Behind != "" {
		return nil // The schedules are the active release's.
	}
	slots, err := runs.NextSlots(e.DB.Direct())
	if err != nil {
		return err
	}
	for name, slot := range slots {
		// Another host may have a schedule that this one lacks, and then keeps it from falling far behind.
		if _, kept := state.Manifest.Schedules[name]; !kept && (!e.DB.Shared() || slot < e.now()-time.Minute.Milliseconds()) {
			err = errors.Join(err, e.write(ctx, func(tx database.Tx) error { return runs.SetNextSlot(tx, name, 0) }))
		}
	}
	for name, schedule := range state.Manifest.Schedules {
		if slots[name] <= e.now() {
			err = errors.Join(err, e.write(ctx, func(tx database.Tx) error { return e.fire(tx, state, schedule) }))
		}
	}
	return err
}

// fire moves a schedule on in the transaction that starts its run, so a slot fires once. Slots that were missed make one run.
func (e *Engine) fire(tx database.Tx, state *app.State, schedule app.Schedule) error {
	slots, err := runs.NextSlots(tx)
	now, stored := e.Now(), slots[schedule.Name]
	if err != nil || stored > now.UnixMilli() {
		return err
	}
	next := schedule.Next(now)
	if stored != 0 {
		slot := time.UnixMilli(stored)
		for next = schedule.Next(slot); !next.IsZero() && !next.After(now); next = schedule.Next(slot) {
			slot = next
		}
		request := Request{Op: schedule.Op, Member: schedule.Member, Cause: cause("schedule", "slot", slot.UTC().Format(time.RFC3339))}
		if _, err := e.start(tx, state, request); err != nil {
			return fmt.Errorf("the schedule of %s: %w", schedule.Op, err)
		}
	}
	if next.IsZero() {
		return runs.SetNextSlot(tx, schedule.Name, 0)
	}
	return runs.SetNextSlot(tx, schedule.Name, next.UnixMilli())
}

// VerifyDelivery checks the signature of a webhook that has a secret, on the body as it came.
func (e *Engine) VerifyDelivery(hook *app.Webhook, header http.Header, body []byte) error {
	if hook.Secret == "" {
		return nil
	}
	secret, err := e.Masks.Secrets.Get(hook.Secret)
	if err != nil {
		// The sender is not yet known to be who it claims, so the details go to the log.
		e.Log.Error("cannot verify a webhook", "error", err)
		return plugin.Errorf(plugin.CodeUnavailable, "the secret %s is not set, or cannot be read", hook.Secret)
	}
	if err := signature.Schemes[hook.Scheme].Verify(header, body, secret, e.Now()); err != nil {
		return plugin.Errorf(plugin.CodeUnauthorized, "the delivery is refused, as %v", err)
	}
	return nil
}

// Deliver starts the run of a verified webhook, or for a redelivery gives the first one's id.
func (e *Engine) Deliver(ctx context.Context, state *app.State, op string, header http.Header, body []byte) (string, error) {
	hook, delivery := state.Manifest.Ops[op].Webhook, ""
	if hook.Scheme != "" {
		delivery = signature.Schemes[hook.Scheme].Delivery(header, body)
	}
	return e.startAlone(ctx, state, Request{
		Op: op, Member: hook.Member, Input: body, Key: delivery, keyScope: "hook:" + op, anyInput: true, Cause: cause("webhook", "delivery", delivery),
	})
}
