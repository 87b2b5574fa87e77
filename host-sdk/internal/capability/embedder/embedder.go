// Package embedder implements ctx.call and ctx.stream, which reach the functions of the program that embeds the host.
package embedder

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/tierhost/tierhost/host-sdk/internal/app/config"
	"github.com/tierhost/tierhost/host-sdk/internal/broker"
	"github.com/tierhost/tierhost/plugin"
	"github.com/tierhost/tierhost/records/canon"
)

// A Func is one of the embedder's calls. Its answer, and each piece that it sends, is encoded with encoding/json.
type Func func(ctx context.Context, caller *broker.Caller, args []byte, send func(piece any) error) (any, error)

type handlers map[string]Func

// Handlers returns the call that reaches funcs by name.
func Handlers(funcs map[string]Func) []broker.Handler {
	return []broker.Handler{{Name: "call", Serve: handlers(funcs).call}}
}

func (h handlers) call(ctx context.Context, call *broker.Call) ([]byte, error) {
	limits, args := &call.Settings.Limits, call.Args.Value("args")
	name, err := call.Args.String("name")
	switch {
	case err != nil:
		return nil, err
	case !slices.Contains(call.Manifest.Calls, name):
		return nil, broker.Undeclared("call", name, "capabilities.server.calls", call.Manifest.Calls)
	case h[name] == nil:
		return nil, plugin.Errorf(plugin.CodeNotFound, "this host adds no call named %q; run the app in the host that does", name)
	case int64(len(args)) > limits.BodyBytes:
		return nil, plugin.Errorf(plugin.CodePayloadTooLarge,
			"the arguments are over limits.body_bytes (%d); send less", limits.BodyBytes)
	}
	send := func(piece any) error {
		text, err := encode(name, piece, limits)
		if err != nil {
			return err
		}
		return call.Send(text)
	}
	return isolate(ctx, func() ([]byte, error) {
		answer, err := h[name](ctx, call.Caller, args, send)
		if err != nil {
			return nil, err
		}
		return encode(name, answer, limits)
	})
}

func encode(name string, value any, limits *config.Limits) ([]byte, error) {
	text, err := json.Marshal(value)
	if err != nil {
		return nil, err
	}
	if text, err = canon.Normalize(text, limits.JSONDepth); err != nil {
		return nil, fmt.Errorf("the answer of %q is refused: %w", name, err)
	}
	if int64(len(text)) > limits.BodyBytes {
		return nil, plugin.Errorf(plugin.CodePayloadTooLarge,
			"the answer of %q is over limits.body_bytes (%d)", name, limits.BodyBytes)
	}
	return text, nil
}

// isolate runs the embedder's code, which may panic or ignore its context.
func isolate(ctx context.Context, call func() ([]byte, error)) ([]byte, error) {
	type outcome struct {
		answer []byte
		err    error
	}
	done := make(chan outcome, 1)
	go func() {
		defer func() {
			if cause := recover(); cause != nil {
				done <- outcome{err: fmt.Errorf("the host's call panicked: %v", cause)}
			}
		}()
		answer, err := call()
		done <- outcome{answer, err}
	}()
	select {
	case o := <-done:
		return o.answer, o.err
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}
