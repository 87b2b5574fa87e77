// Package web is an op's only way to the network: ctx.fetch, ctx.egress, ctx.connect, and the requests of its HTTP
// clients. All connect through the address guard, and mask secrets in what comes back.
package web

import (
	"context"
	"net/http"
	"sync"

	"github.com/tierhost/tierhost/host-sdk/internal/app"
	"github.com/tierhost/tierhost/host-sdk/internal/app/config"
	"github.com/tierhost/tierhost/host-sdk/internal/app/egress"
	"github.com/tierhost/tierhost/host-sdk/internal/base/netguard"
	"github.com/tierhost/tierhost/host-sdk/internal/broker"
	"github.com/tierhost/tierhost/host-sdk/internal/connect"
	"github.com/tierhost/tierhost/host-sdk/internal/parity"
	"github.com/tierhost/tierhost/plugin"
	"github.com/tierhost/tierhost/records/budget"
	"github.com/tierhost/tierhost/records/database"
)

// A Network carries requests in place of the real one, in an app's tests.
type Network func(Source) http.RoundTripper

// A Source is what a request was made from. Both fields are nil for a fetch.
type Source struct {
	Template *egress.Request
	Client   *egress.Message // What an HTTP client has asked for, with no credential.
}

// A Web makes the requests of one app.
type Web struct {
	budget   *budget.Store
	accounts *connect.Accounts
	network  Network
	pool     netguard.Pool
	sending  sync.Map // From the name of a write that is under way to a channel that its end closes.
}

// New returns a Web. network is nil for the real one.
func New(db *database.DB, accounts *connect.Accounts, network Network) *Web {
	return &Web{budget: budget.NewStore(db), accounts: accounts, network: network}
}

// Close closes the connections that are kept open.
func (w *Web) Close() { w.pool.Close() }

// Handlers returns the host calls.
func (w *Web) Handlers() []broker.Handler {
	return []broker.Handler{
		{Name: "web_fetch", Serve: w.fetch, ReadsOutside: true},
		{Name: "egress_invoke", Serve: w.invoke, ExtraDepth: 1, ReadsOutside: true},
		{Name: "connect", Serve: w.connect, ReadsOutside: true},
		{Name: "http_origin", Serve: findOrigin, Unrecorded: true, ReadOnly: true, InTransaction: true},
		{Name: "http_request", Serve: w.request, ExtraDepth: 2, Summarize: summarize, ReadsOutside: true},
	}
}

// A sender is who a request is made for.
type sender struct {
	manifest *app.Manifest
	settings *config.Settings
	member   string
}

func senderOf(call *broker.Call) sender { return sender{call.Manifest, call.Settings, call.Member} }

// transport uses an open connection only if mayReuse is true.
func (w *Web) transport(ctx context.Context, settings *config.Settings, source Source, mayReuse bool) http.RoundTripper {
	guard := netguard.Guard{Allow: settings.Fetch.Allow}
	switch {
	case w.network != nil:
		return w.network(source)
	case mayReuse:
		return w.pool.Transport(guard)
	}
	return guard.Transport(ctx)
}

func (w *Web) fetch(ctx context.Context, call *broker.Call) ([]byte, error) {
	limit := call.Settings.Limits.WebFetchesPerDay
	granted, err := w.budget.Spend(ctx, call.Member, budget.Fetch, call.Now(), limit)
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
	masker, err := w.accounts.MaskTokens(w.accounts.Secrets.Masker(), call.Manifest.Connections, call.Member)
	if err != nil {
		return nil, err
	}
	client := Client{
		Transport: w.transport(ctx, call.Settings, Source{}, false),
		UserAgent: parity.Of(call.Settings).FetchUserAgent(),
		Masker:    masker,
	}
	page, err := client.Get(ctx, url)
	if err != nil {
		return nil, err
	}
	return broker.Encode(page)
}

// connect says whether the caller can use a connection, and otherwise gives a link.
func (w *Web) connect(ctx context.Context, call *broker.Call) ([]byte, error) {
	name, err := call.Args.String("name")
	if err != nil {
		return nil, err
	}
	connections := call.Manifest.Connections
	if connections.Named(name) == nil {
		return nil, broker.Undeclared("connection", name, connectionsKey, connections.Names())
	}
	missing, err := w.accounts.Missing(connections, connect.NeedsOf(connect.Use{Connection: connections.Named(name), Member: call.Member}))
	if err != nil || len(missing.Names()) == 0 {
		return []byte(`{"connected":true,"url":null}`), err
	}
	url, err := w.accounts.URL(ctx, call.Settings, missing)
	if err != nil {
		return nil, err
	}
	return broker.Encode(map[string]any{"connected": false, "url": url})
}
