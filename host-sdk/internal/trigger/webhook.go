package trigger

import (
	"context"
	"net/http"

	"github.com/tierhost/tierhost/host-sdk/internal/app"
	"github.com/tierhost/tierhost/host-sdk/internal/app/signature"
	"github.com/tierhost/tierhost/host-sdk/internal/parity"
	"github.com/tierhost/tierhost/host-sdk/internal/run"
	"github.com/tierhost/tierhost/plugin"
)

// A Delivery is a request to an op's webhook.
type Delivery struct {
	State  *app.State
	Op     string
	Header http.Header
	Query  string
	Body   []byte // As it was signed.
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
		engine.Log.Warn("a webhook's delivery is refused", "op", d.Op, "reason", err)
		return plugin.Errorf(plugin.CodeUnauthorized, "the delivery is refused, as %v", err)
	}
	return nil
}

// Handshake returns the answer to a verified delivery that only tests the webhook, and nil for any other.
func Handshake(d Delivery) []byte {
	if handshake := signature.Schemes[d.webhook().Scheme].Handshake; handshake != nil {
		return handshake(d.Header, d.Body)
	}
	return nil
}

// Deliver starts the run for a verified delivery. For a redelivery it returns the id of the first run.
func Deliver(ctx context.Context, engine *run.Engine, d Delivery) (string, error) {
	hook, deliveryID := d.webhook(), ""
	if hook.Scheme != "" {
		deliveryID = signature.Schemes[hook.Scheme].Delivery(d.Header, d.Body)
	}
	start := run.StartRequest{
		State: d.State, Op: d.Op, Member: hook.Member, Cause: cause("webhook", "delivery", deliveryID),
		Key: run.Key{Scope: "hook:" + d.Op, Name: deliveryID, AnyRequest: true},
	}
	var err error
	if start.Input, err = Input(d.Header.Get("Content-Type"), d.Body); err == nil && parity.Of(d.State.Settings).AllowsWholeWebhooks() {
		start.Request, err = d.request(engine.Secrets.Masker()).Encode()
	}
	if err != nil {
		return "", err
	}
	return engine.Start(ctx, start)
}
