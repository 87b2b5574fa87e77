package web

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tierhost/tierhost/host-sdk/internal/app"
	"github.com/tierhost/tierhost/host-sdk/internal/app/egress"
	"github.com/tierhost/tierhost/host-sdk/internal/broker"
	"github.com/tierhost/tierhost/host-sdk/internal/connect"
	"github.com/tierhost/tierhost/host-sdk/internal/effect"
	"github.com/tierhost/tierhost/host-sdk/internal/secret"
	"github.com/tierhost/tierhost/plugin"
)

// invoke makes the request of a template.
func (w *Web) invoke(ctx context.Context, call *broker.Call) ([]byte, error) {
	request, err := bind(call)
	if err != nil {
		return nil, err
	}
	return w.Invoke(ctx, call, request)
}

// Invoke makes a template's request for a host call, and returns an [egress.Answer] as JSON. An answer that breaks
// the template's schema comes with the error.
func (w *Web) Invoke(ctx context.Context, call *broker.Call, request *egress.Request) ([]byte, error) {
	x, notReady := w.prepareTemplate(ctx, senderOf(call), request)
	text, err := x.perform(ctx, call, &effect.Effect{
		Name: request.Name, Label: fmt.Sprintf("template %q", request.Name), Fingerprint: request.Fingerprint(),
		NotReady: notReady, Send: x.sendTemplate,
	})
	if err == nil && request.Output != nil {
		_, err = checkAnswer(request, text)
	}
	return text, err
}

// Read makes the request of a template that only reads, outside any run.
func (w *Web) Read(ctx context.Context, state *app.State, member string, request *egress.Request) (egress.Answer, error) {
	x, err := w.prepareTemplate(ctx, sender{state.Manifest, state.Settings, member}, request)
	if err != nil {
		return egress.Answer{}, err
	}
	result := x.sendTemplate(ctx, "")
	if result.Err != nil {
		return egress.Answer{}, result.Err
	}
	return checkAnswer(request, result.Answer)
}

func checkAnswer(request *egress.Request, text []byte) (answer egress.Answer, err error) {
	if err := json.Unmarshal(text, &answer); err != nil {
		return answer, err
	}
	return answer, request.CheckAnswer(answer)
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

// prepareTemplate puts the secrets into a request. If it cannot be sent now, the exchange comes with the reason.
func (w *Web) prepareTemplate(ctx context.Context, from sender, request *egress.Request) (x *exchange, notReady error) {
	x = &exchange{
		sender: from, WriteRules: request.WriteRules, web: w, source: Source{Template: request},
		connection: request.Connection, isWrite: request.Write, shown: request.Shown, secrets: w.accounts.Secrets.Snapshot(),
	}
	// A run keeps its manifest, but the settings may have changed since that was checked.
	if err := request.CheckCleartext(from.settings.Fetch.Allow); err != nil {
		return x, plugin.Errorf(plugin.CodeURLNotAllowed, "%v", err)
	}
	if x.secrets.Err != nil {
		return x, connect.Unreadable(x.secrets.Err)
	}
	var err error
	if x.message, err = request.WithSecrets(x.secrets.Values); err != nil {
		return x, err
	}
	err = x.prepare(ctx)
	for _, name := range request.Secrets {
		if value := x.secrets.Values[name]; len(value) < secret.MinBytes { // The masker has the others.
			x.masker = x.masker.With(name, value)
		}
	}
	return x, err
}

// sendTemplate makes the request once, and reads the whole answer.
func (x *exchange) sendTemplate(ctx context.Context, key string) effect.Result {
	response, err := x.open(ctx, key)
	if err != nil {
		return x.failed(ctx, err)
	}
	defer response.Body.Close()
	body, err := readBody(response, maxAnswerBytes+overlapBytes)
	if err != nil {
		return x.failed(ctx, err)
	}
	return x.answered(decodedAnswer(response, body, x.masker))
}
