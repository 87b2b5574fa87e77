package broker

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/tierhost/tierhost/host-sdk/internal/base/jsonobject"
	"github.com/tierhost/tierhost/plugin"
	"github.com/tierhost/tierhost/records/canon"
)

// An AddedCall is a host call of the embedding host's own. Its answer is encoded with encoding/json.
type AddedCall func(ctx context.Context, by Authority, args []byte) (any, error)

func (s *Session) addedCall(ctx context.Context, args jsonobject.Object) ([]byte, error) {
	name, err := args.String("name")
	switch {
	case err != nil:
		return nil, err
	case s.Settings.Host.Parity:
		return nil, plugin.Errorf(plugin.CodeForbidden, "the hosted platform has no ctx.call, and parity is on")
	case !slices.Contains(s.Manifest.Calls, name):
		return nil, undeclared("call", name, "capabilities.server.calls", s.Manifest.Calls)
	case s.Added[name] == nil:
		return nil, plugin.Errorf(plugin.CodeNotFound, "this host adds no call named %q; run the app in the host that does", name)
	case int64(len(args.Value("args"))) > s.limits.BodyBytes:
		return nil, plugin.Errorf(plugin.CodePayloadTooLarge, "the arguments are over limits.body_bytes (%d); send less", s.limits.BodyBytes)
	}

	answer, err := isolate(ctx, func() (any, error) { return s.Added[name](ctx, s.Authority, args.Value("args")) })
	if err != nil {
		return nil, err
	}
	if answer, err = canon.Normalize(answer, s.limits.JSONDepth); err != nil {
		return nil, fmt.Errorf("the answer of %q is refused: %w", name, err)
	}
	if int64(len(answer)) > s.limits.BodyBytes {
		return nil, plugin.Errorf(plugin.CodePayloadTooLarge, "the answer of %q is over limits.body_bytes (%d)", name, s.limits.BodyBytes)
	}
	return answer, nil
}

// isolate runs someone else's code, which may panic or ignore its context, and encodes its answer.
func isolate(ctx context.Context, call func() (any, error)) ([]byte, error) {
	var answer []byte
	done := make(chan error, 1)
	go func() {
		defer func() {
			if cause := recover(); cause != nil {
				done <- fmt.Errorf("the host's call panicked: %v", cause)
			}
		}()
		value, err := call()
		if err == nil {
			answer, err = json.Marshal(value)
		}
		done <- err
	}()
	select {
	case err := <-done:
		return answer, err
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}
