// Package web implements ctx.fetch and ctx.egress, an op's only ways to the network.
// Both connect through a [Guard], and mask secrets in what comes back.
package web

import (
	"context"
	"net/http"

	"github.com/tierhost/tierhost/host-sdk/internal/broker"
	"github.com/tierhost/tierhost/host-sdk/internal/parity"
	"github.com/tierhost/tierhost/host-sdk/internal/secret"
	"github.com/tierhost/tierhost/plugin"
	"github.com/tierhost/tierhost/records/budget"
	"github.com/tierhost/tierhost/records/database"
)

// A Network carries requests in place of the real one, in an app's tests. For a fetch, template is empty.
type Network func(template string, params []byte) http.RoundTripper

type handlers struct {
	budget  *budget.Store
	secrets *secret.Store
	network Network
}

// Handlers returns the calls of ctx.fetch and ctx.egress. network is nil for the real one.
func Handlers(db *database.DB, secrets *secret.Store, network Network) []broker.Handler {
	h := handlers{budget.NewStore(db), secrets, network}
	return []broker.Handler{
		{Name: "web_fetch", Serve: h.fetch},
		{Name: "egress_invoke", Serve: h.invoke, ExtraDepth: 1},
	}
}

func (h handlers) transport(ctx context.Context, call *broker.Call, template string, params []byte) http.RoundTripper {
	if h.network != nil {
		return h.network(template, params)
	}
	return Guard{Allow: call.Settings.Fetch.Allow}.Transport(ctx)
}

func (h handlers) fetch(ctx context.Context, call *broker.Call) ([]byte, error) {
	limit := call.Settings.Limits.WebFetchesPerDay
	granted, err := h.budget.Spend(ctx, call.Member, budget.Fetch, call.Now(), limit)
	if err != nil {
		return nil, err
	}
	if !granted {
		return nil, plugin.Errorf(plugin.CodeRateLimited, "this member has made today's %d fetches "+
			"(limits.web_fetches_per_installation_per_day); the day ends at 00:00 UTC", limit)
	}
	url, err := call.Args.String("url")
	if err != nil {
		return nil, err
	}
	client := Client{
		Transport: h.transport(ctx, call, "", nil),
		UserAgent: parity.Of(call.Settings).FetchUserAgent(),
		Masker:    h.secrets.Masker(),
	}
	page, err := client.Get(ctx, url)
	if err != nil {
		return nil, err
	}
	return broker.Encode(page)
}
