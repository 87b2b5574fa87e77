// Package door serves an app to its users: calls of its ops, its webhooks, its pages and its connect links.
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
	Log          hclog.Logger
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
		return d.serveOwn(w, r)
	}
	op, isCall := strings.CutPrefix(r.URL.Path, callPrefix)
	var hook *app.Webhook
	if name, ok := strings.CutPrefix(r.URL.Path, webhookPrefix); ok {
		op, hook = name, service.FindWebhook(state, name)
	}
	if hook != nil && hook.Secret != "" {
		// The signature authenticates the sender, so it needs no token and may come through any tunnel.
		return d.deliver(w, r, state, op)
	}
	if err := d.checkHostAndOrigin(r, state); err != nil {
		return err
	}
	if !isCall && hook == nil {
		return d.servePage(w, r, state)
	}

	allowOrigin(w, r)
	switch {
	case r.Method == http.MethodOptions && httpx.HasOrigin(r):
		answerPreflight(w, r)
		return nil
	case d.config.Token != "" && !httpx.HasBearer(r, d.config.Token):
		return errNoToken
	case hook != nil:
		return d.deliver(w, r, state, op)
	default:
		return d.call(w, r, state, op)
	}
}

func (d *door) call(w http.ResponseWriter, r *http.Request, state *app.State, op string) error {
	if r.Method != http.MethodPost {
		return httpx.WrongMethod(w, r, http.MethodPost)
	}
	member, err := d.member(r)
	if err != nil {
		return err
	}
	body, err := d.bodies.ReadObject(w, r, &state.Settings.Limits, "input")
	if err != nil {
		return err
	}
	defer body.Release()

	request := api.CallRequest{Op: op, Member: member, Input: body.Object().Value("input")}
	run := d.service.InvokeOn(r.Context(), state, request)
	if run.ID != "" {
		w.Header().Set(runHeader, run.ID)
	}
	if run.Err != nil {
		return run.Err
	}
	httpx.SetWriteTimeout(w, httpx.TransferTimeout)
	httpx.WriteEncoded(w, http.StatusOK, slices.Concat([]byte(`{"result":`), run.Result, []byte("}")))
	return nil
}

// member identifies the caller.
func (d *door) member(r *http.Request) (string, error) {
	if d.config.Member == nil {
		if names := r.Header.Values(memberHeader); len(names) > 0 {
			return strings.Join(names, ","), nil // Several headers make one invalid name, which is refused.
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
