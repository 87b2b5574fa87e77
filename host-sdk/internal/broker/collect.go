package broker

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tierhost/tierhost/host-sdk/internal/app"
	"github.com/tierhost/tierhost/host-sdk/internal/base/errcode"
	"github.com/tierhost/tierhost/host-sdk/internal/base/jsonobject"
	"github.com/tierhost/tierhost/plugin"
	"github.com/tierhost/tierhost/records/collect"
	"github.com/tierhost/tierhost/records/database"
)

func (s *Session) collectSubmit(ctx context.Context, args jsonobject.Object) ([]byte, error) {
	channel, err := args.String("channel")
	channel = strings.TrimSpace(channel)
	switch kind, declared := s.Manifest.Channels[channel]; {
	case err != nil:
		return nil, err
	case channel == "":
		return nil, errcode.BadRequest("the channel is blank")
	case !declared:
		return nil, undeclared("channel", channel, "capabilities.collect.channels", slices.Sorted(maps.Keys(s.Manifest.Channels)))
	case kind != app.KindDocuments:
		return nil, plugin.Errorf(plugin.CodeForbidden, "the channel %q is of kind %q, and ops submit only to kind %q", channel, kind, app.KindDocuments)
	}
	return s.once(ctx, "collect_submit", args, func(tx database.Tx) ([]byte, error) {
		id, err := collect.Submit(tx, channel, s.Member, args.Value("payload"), s.limits.CollectPayloadBytes)
		return fmt.Appendf(nil, `{"delivered":true,"id":%q}`, id), err
	})
}
