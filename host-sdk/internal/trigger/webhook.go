package trigger

import (
	"context"
	"net/http"

	"github.com/tierhost/tierhost/host-sdk/internal/app"
	"github.com/tierhost/tierhost/host-sdk/internal/app/signature"
	"github.com/tierhost/tierhost/host-sdk/internal/run"
	"github.com/tierhost/tierhost/plugin"
)

// A Delivery is a request to an op's webhook.
type Delivery struct {
	State  *app.State
	Op     string
	Header http.Header
	Body   []byte // Exactly as it arrived.
}

func (d Delivery) webhook() *app.Webhook { return d.State.Manifest.Ops[d.Op].Webhook }

// Verify checks the signature of a delivery, if its webhook has a secret.
func Verify(engine *run.Engine, d Delivery) error {
	hook := d.webhook()
	if hook.Secret == "" {
		return nil
	}
	secret, err := engine.Secrets.Get(hook.Secret)
	if err != nil {
		// The sender has not been authenticated yet, so the details go only to the log.
		engine.Log.Error("cannot verify a webhook", "error", err)
		return plugin.Errorf(plugin.CodeUnavailable, "the secret %s is not set, or cannot be read", hook.Secret)
	}
	if err := signature.Schemes[hook.Scheme].Verify(d.Header, d.Body, secret, engine.Now()); err != nil {
		return plugin.Errorf(plugin.CodeUnauthorized, "the delivery is refused, as %v", err)
	}
	return nil
}

// Deliver starts the run for a verified delivery. For a redelivery it returns the id of the first run.
func Deliver(ctx context.Context, engine *run.Engine, d Delivery) (string, error) {
	hook, deliveryID := d.webhook(), ""
	if hook.Scheme != "" {
		deliveryID = signature.Schemes[hook.Scheme].Delivery(d.Header, d.Body)
	}
	return engine.Start(ctx, run.StartRequest{
		State: d.State, Op: d.Op, Member: hook.Member, Input: d.Body, Cause: cause("webhook", "delivery", deliveryID),
		Key: run.Key{Scope: "hook:" + d.Op, Name: deliveryID, AnyRequest: true},
	})
}
