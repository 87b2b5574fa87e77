package broker

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/tierhost/tierhost/host-sdk/internal/app"
	"github.com/tierhost/tierhost/plugin"
)

func (s *Session) collectSubmit(ctx context.Context, args arguments) ([]byte, error) {
	channel, err := args.string("channel")
	channel = strings.TrimSpace(channel)
	switch kind, declared := s.Manifest.Channels[channel]; {
	case err != nil:
		return nil, err
	case channel == "":
		return nil, badRequest("the channel is blank")
	case !declared:
		return nil, undeclared("channel", channel, "capabilities.collect.channels", slices.Sorted(maps.Keys(s.Manifest.Channels)))
	case kind != app.KindDocuments:
		return nil, plugin.Errorf(plugin.CodeForbidden, "the channel %q is of kind %q, and ops submit only to kind %q", channel, kind, app.KindDocuments)
	}
	id, err := s.collect.Submit(ctx, channel, s.Member, args.value("payload"), s.limits.CollectPayloadBytes)
	if err != nil {
		return nil, err
	}
	return encode(map[string]any{"id": id, "delivered": true})
}
