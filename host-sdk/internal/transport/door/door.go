// Package door serves an app to its users: calls of its ops, live results, blobs, MCP tools, webhooks, pages and connect links.
package door

import (
	"errors"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/hashicorp/go-hclog"

	"github.com/tierhost/tierhost/host-sdk/api"
	"github.com/tierhost/tierhost/host-sdk/internal/app"
	"github.com/tierhost/tierhost/host-sdk/internal/blob"
	"github.com/tierhost/tierhost/host-sdk/internal/release/gitsync"
	"github.com/tierhost/tierhost/host-sdk/internal/service"
	"github.com/tierhost/tierhost/host-sdk/internal/transport/httpx"
	"github.com/tierhost/tierhost/plugin"
	"github.com/tierhost/tierhost/records/canon"
)

const (
	callPrefix    = "/_terminus/server/"
	webhookPrefix = "/hooks/"
	ownPrefix     = "/_tierhost/"
	memberHeader  = "X-Tierhost-Member"
	runHeader     = "X-Tierhost-Run"
)

// Config says whom a door admits, and where its pages come from.
type Config struct {
	Token        string // If set, calls need it, and any Host is accepted.
	AllowedHosts []string
	Member       func(*http.Request) (string, error) // If nil, the member header is trusted.
	Proxy        *url.URL                            // If set, a dev server that serves the pages.
	// IsApp, if set, reports whether a label names one of the host's apps.
	IsApp func(label string) bool
	Log   hclog.Logger
}

type door struct {
	service *service.Service
	config  Config
	bodies  *httpx.BodyReader
	proxy   http.Handler // nil if pages come from static_dir.
}

// New returns the door's handler.
func New(s *service.Service, config Config) http.Handler {
	d := &door{service: s, config: config, bodies: httpx.NewBodyReader()}
	if config.Proxy != nil {
		d.proxy = newProxy(config.Proxy, config.Token, config.Log)
	}
	return httpx.Endpoint(d.route)
}

// route matches its prefixes itself, because an [http.ServeMux] redirects paths such as /a//b, which must reach
// the dev server unchanged.
func (d *door) route(w http.ResponseWriter, r *http.Request) error {
	state := d.service.State()
	if r.Method == http.MethodPost {
		state = d.service.CurrentState() // A call must see a file that was just saved.
	}
	if strings.HasPrefix(r.URL.Path, ownPrefix) {
		return d.serveOwn(w, r, state)
	}
	if op, isCall := strings.CutPrefix(r.URL.Path, callPrefix); isCall {
		return d.forMember(w, r, state, func(member string) error { return d.call(w, r, state, op, member) })
	}
	op, isHook := strings.CutPrefix(r.URL.Path, webhookPrefix)
	if hook := service.FindWebhook(state, op); isHook && hook != nil {
		deliver := func() error { return d.deliver(w, r, state, op) }
		if hook.Secret != "" {
			return deliver() // The signature authenticates the sender, so it needs no token and may come through any tunnel.
		}
		return d.guarded(w, r, state, deliver)
	}
	if err := d.checkHostAndOrigin(r, state); err != nil {
		return err
	}
	return d.servePage(w, r, state)
}

// serveOwn serves the paths that belong to tierhost.
func (d *door) serveOwn(w http.ResponseWriter, r *http.Request, state *app.State) error {
	id, isBlobLink := strings.CutPrefix(r.URL.Path, blob.Path+"/")
	token, isGitHook := strings.CutPrefix(r.URL.Path, gitsync.HookPath)
	switch path := r.URL.Path; {
	case isGitHook:
		return d.gitPushed(w, r, token)
	case isBlobLink:
		return d.download(w, r, id)
	case path == blob.Path:
		return d.forMember(w, r, state, func(member string) error { return httpx.ReceiveBlob(w, r, d.service, state, member) })
	case path == mcpPath:
		return d.forMember(w, r, state, func(member string) error { return d.serveMCP(w, r, state, member) })
	case path == clientPath:
		return d.serveClient(w, r, state)
	case path == livePath && r.Method == http.MethodGet:
		return d.serveSocket(w, r, state)
	case path == livePath:
		return d.forMember(w, r, state, func(member string) error { return d.issueTicket(w, r, member) })
	}
	return d.serveConnect(w, r)
}

// gitPushed serves the push webhook. The token in its path authenticates the sender, so it may come through any tunnel.
func (d *door) gitPushed(w http.ResponseWriter, r *http.Request, token string) error {
	if r.Method != http.MethodPost {
		return httpx.WrongMethod(w, r, http.MethodPost)
	}
	if err := d.service.GitPushed(r.Context(), token); err != nil {
		return err
	}
	return httpx.WriteJSON(w, http.StatusAccepted, struct{}{})
}

// download serves a link to a blob. The link is all the proof that is needed, so any page may use it under any Host.
func (d *door) download(w http.ResponseWriter, r *http.Request, id string) error {
	w.Header().Set("Access-Control-Allow-Origin", "*")
	if !isRead(r) {
		return httpx.WrongMethod(w, r, "GET, HEAD")
	}
	download, err := d.service.LinkedBlob(id, r.URL.Query())
	if err == nil {
		httpx.ServeBlob(w, r, download)
	}
	return err
}

func (d *door) call(w http.ResponseWriter, r *http.Request, state *app.State, op, member string) error {
	body, err := d.bodies.ReadObject(w, r, &state.Settings.Limits, "input")
	if err != nil {
		return err
	}
	request := api.CallRequest{Op: op, Member: member, Input: body.Object().Value("input")}
	if declared := state.Manifest.Ops[op]; declared != nil && declared.Live && acceptsEvents(r) {
		feed, err := d.service.Watch(state, request)
		body.Release()
		if err != nil {
			return err
		}
		d.streamEvents(w, r, feed)
		return nil
	}
	defer body.Release()

	run := d.service.InvokeOn(r.Context(), state, request)
	if run.ID != "" {
		w.Header().Set(runHeader, run.ID)
	}
	if run.Err != nil {
		return d.publicError(run.Err, run.ID)
	}
	httpx.SetWriteTimeout(w, httpx.TransferTimeout)
	httpx.WriteEncoded(w, http.StatusOK, encodeResult(run.Result))
	return nil
}

func encodeResult(result []byte) []byte {
	return slices.Concat([]byte(`{"result":`), result, []byte("}"))
}

// publicError returns a run's error as its caller may see it. A release's users get no trace and no detail of a fault.
func (d *door) publicError(err *plugin.Error, runID string) *plugin.Error {
	mayRevealCode := slices.Contains([]plugin.Code{plugin.CodeUpstreamFailed, plugin.CodeUnavailable, plugin.CodeInternal}, err.Code)
	if d.service.State().Release.Number == 0 || runID == "" || err.IsApp() || !mayRevealCode {
		return err
	}
	return plugin.Errorf(err.Code, "the call has failed; the app's developers can see why in the run %s", runID)
}

// member identifies the caller.
func (d *door) member(r *http.Request) (string, error) {
	if d.config.Member == nil {
		if names := r.Header.Values(memberHeader); len(names) > 0 {
			return strings.Join(names, ", "), nil // Several headers make one invalid name, which is refused.
		}
		return service.DefaultMember, nil
	}
	member, err := d.config.Member(r)
	if _, hasCode := errors.AsType[*plugin.Error](err); err != nil && !hasCode {
		err = plugin.Errorf(plugin.CodeUnauthorized, "%v", err)
	}
	return member, err
}

func (d *door) deliver(w http.ResponseWriter, r *http.Request, state *app.State, op string) error {
	if r.Method != http.MethodPost {
		return httpx.WrongMethod(w, r, http.MethodPost)
	}
	body, err := d.bodies.Read(w, r, &state.Settings.Limits)
	if err != nil {
		return err
	}
	defer body.Release()

	delivery := service.Delivery{Op: op, Header: r.Header, Query: r.URL.RawQuery, Body: body.Bytes}
	receipt, err := d.service.DeliverWebhook(r.Context(), state, delivery)
	if receipt.RunID != "" {
		w.Header().Set(runHeader, receipt.RunID)
	}
	switch {
	case err != nil:
		return err
	case receipt.Answer == nil:
		return httpx.WriteJSON(w, http.StatusAccepted, api.Started{ID: receipt.RunID})
	case canon.IsNull(receipt.Answer): // Slack would show "null" to its user.
		w.WriteHeader(http.StatusOK)
	default:
		httpx.SetWriteTimeout(w, httpx.TransferTimeout)
		httpx.WriteEncoded(w, http.StatusOK, receipt.Answer)
	}
	return nil
}
