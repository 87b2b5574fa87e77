package web

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/tierhost/tierhost/host-sdk/internal/app/egress"
	"github.com/tierhost/tierhost/host-sdk/internal/base/errcode"
	"github.com/tierhost/tierhost/host-sdk/internal/broker"
	"github.com/tierhost/tierhost/host-sdk/internal/effect"
	"github.com/tierhost/tierhost/host-sdk/internal/secret"
	"github.com/tierhost/tierhost/plugin"
	"github.com/tierhost/tierhost/records/database"
	"github.com/tierhost/tierhost/records/runs"
)

// invoke makes the request of a template. One that writes or needs approval goes through the effect pipeline.
func (h handlers) invoke(ctx context.Context, call *broker.Call) ([]byte, error) {
	request, err := bind(call)
	if err != nil {
		return nil, err
	}
	prepared, notReady := h.prepare(call, request)
	send := func(ctx context.Context, key string) effect.Result {
		return prepared.send(ctx, h.transport(ctx, call, request.Name, request.Arguments), key)
	}
	if !request.Write && !request.Approval {
		if notReady != nil {
			return nil, notReady
		}
		result := send(ctx, "")
		return result.Answer, result.Err
	}

	shown := request.Shown
	if !call.InStep() {
		shown = shown.Brief() // Nobody will approve or review it.
	}
	description, err := broker.Encode(shown)
	if err != nil {
		return nil, err
	}
	return call.Perform(ctx, &effect.Effect{
		Name:          request.Name,
		Label:         fmt.Sprintf("template %q", request.Name),
		Fingerprint:   request.Fingerprint(),
		Description:   string(h.secrets.Masker().JSON(description)),
		ReadOnly:      !request.Write,
		KeyWindow:     request.IdempotencyWindow,
		NeedsApproval: request.Approval,
		NotReady:      notReady,
		Send:          send,
	})
}

// bind returns the request that a call asks for, without its secrets.
func bind(call *broker.Call) (*egress.Request, error) {
	name, err := call.Args.String("template")
	if err != nil {
		return nil, err
	}
	template := call.Manifest.Templates[strings.TrimSpace(name)]
	if template == nil {
		return nil, broker.Undeclared("template", name, "capabilities.egress.templates",
			slices.Sorted(maps.Keys(call.Manifest.Templates)))
	}
	return template.Bind(call.Args.Value("params"))
}

// prepare puts the secrets into a request, or says why it cannot be sent now.
func (h handlers) prepare(call *broker.Call, request *egress.Request) (*preparedRequest, error) {
	// A run keeps its manifest, but the settings may have changed since that was checked.
	if err := request.CheckCleartext(call.Settings.Fetch.Allow); err != nil {
		return nil, plugin.Errorf(plugin.CodeURLNotAllowed, "%v", err)
	}
	secrets, err := h.secrets.Values()
	if errors.Is(err, database.ErrUnavailable) {
		return nil, errcode.Add(err)
	}
	if err != nil {
		return nil, plugin.Errorf(plugin.CodeUnavailable, "%v", err)
	}
	message, err := request.WithSecrets(secrets)
	if err != nil {
		return nil, err
	}
	// A service may repeat any of the app's secrets, so all of them are masked.
	return &preparedRequest{request, message, secret.NewMasker(secrets, request.Secrets...)}, nil
}

// send makes the request once, and says what its outcome means for the effect.
func (p *preparedRequest) send(ctx context.Context, transport http.RoundTripper, key string) effect.Result {
	answer, connected, err := p.roundTrip(ctx, transport, key)
	result := effect.Result{State: runs.InDoubt, Err: err}
	if err == nil {
		result.Answer, result.Err = broker.Encode(answer)
	}
	switch {
	case result.Err == nil && isRefusal(answer.Status):
		// A 409 can mean that a request under this key is still being carried out, so its key must stay.
		result.State, result.Refused = runs.NotApplied, answer.Status != http.StatusConflict
	case result.Err == nil && answer.Status < http.StatusInternalServerError:
		result.State = runs.Applied
	case !connected, !p.request.Write:
		result.State = runs.NotApplied
	}
	return result
}

// isRefusal reports whether a status says that the request was not carried out. A 307 or 308 asks for
// the same request at another address, while the other redirects commonly follow a successful POST.
func isRefusal(status int) bool {
	return status == http.StatusTemporaryRedirect || status == http.StatusPermanentRedirect ||
		status >= http.StatusBadRequest && status < http.StatusInternalServerError
}
