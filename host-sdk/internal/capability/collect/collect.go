// Package collect implements ctx.collect, by which members submit documents to an app's author.
package collect

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tierhost/tierhost/host-sdk/internal/app"
	"github.com/tierhost/tierhost/host-sdk/internal/base/errcode"
	"github.com/tierhost/tierhost/host-sdk/internal/broker"
	"github.com/tierhost/tierhost/plugin"
	"github.com/tierhost/tierhost/records/collect"
	"github.com/tierhost/tierhost/records/database"
)

// Handlers returns the calls of ctx.collect.
func Handlers() []broker.Handler { return []broker.Handler{{Name: "collect_submit", Serve: submit}} }

func submit(ctx context.Context, call *broker.Call) ([]byte, error) {
	channel, err := call.Args.String("channel")
	if err != nil {
		return nil, err
	}
	channel = strings.TrimSpace(channel)
	if err := checkGrant(call.Manifest, channel); err != nil {
		return nil, err
	}
	return call.Once(ctx, call.Target("channel"), func(tx database.Tx) ([]byte, error) {
		limit := call.Settings.Limits.CollectPayloadBytes
		id, err := collect.Submit(tx, channel, call.Member, call.Args.Value("payload"), limit)
		return fmt.Appendf(nil, `{"delivered":true,"id":%q}`, id), err
	})
}

func checkGrant(manifest *app.Manifest, channel string) error {
	kind, declared := manifest.Channels[channel]
	switch {
	case channel == "":
		return errcode.BadRequest("the channel is blank")
	case !declared:
		return broker.Undeclared("channel", channel, "capabilities.collect.channels",
			slices.Sorted(maps.Keys(manifest.Channels)))
	case kind != app.KindDocuments:
		return plugin.Errorf(plugin.CodeForbidden, "the channel %q is of kind %q, and ops submit only to kind %q",
			channel, kind, app.KindDocuments)
	}
	return nil
}
