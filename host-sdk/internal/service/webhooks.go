package service

import (
	"context"
	"net/http"

	"github.com/tierhost/tierhost/host-sdk/api"
	"github.com/tierhost/tierhost/host-sdk/internal/app"
	"github.com/tierhost/tierhost/host-sdk/internal/base/errcode"
	"github.com/tierhost/tierhost/host-sdk/internal/trigger"
	"github.com/tierhost/tierhost/plugin"
)

// A Delivery is a request to an op's webhook, exactly as it arrived.
type Delivery struct {
	Op     string
	Header http.Header
	Body   []byte
}

// FindWebhook returns an op's webhook, or nil if it has none.
func FindWebhook(state *app.State, op string) *app.Webhook {
	if declared := state.Manifest.Ops[op]; declared != nil {
		return declared.Webhook
	}
	return nil
}

// DeliverWebhook checks a delivery's signature and starts its run. For a repeated delivery it returns the first run.
func (s *Service) DeliverWebhook(ctx context.Context, state *app.State, delivery Delivery) (api.Started, error) {
	if FindWebhook(state, delivery.Op) == nil {
		return api.Started{}, plugin.Errorf(plugin.CodeNotFound, "the op %.70q has no webhook", delivery.Op)
	}
	// An empty body is invalid JSON, but a nil input would mean {}.
	received := trigger.Delivery{State: state, Op: delivery.Op, Header: delivery.Header, Body: orEmpty(delivery.Body)}
	if err := trigger.Verify(s.config.Engine, received); err != nil {
		return api.Started{}, err
	}
	if err := RequireJSON(delivery.Header.Get("Content-Type")); err != nil {
		return api.Started{}, err
	}
	id, err := trigger.Deliver(ctx, s.config.Engine, received)
	return api.Started{ID: id}, errcode.Add(err)
}
