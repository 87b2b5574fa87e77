package runner

import (
	"maps"
	"slices"

	"github.com/tierhost/tierhost/host-sdk/internal/app"
	"github.com/tierhost/tierhost/host-sdk/internal/app/config"
	"github.com/tierhost/tierhost/host-sdk/internal/base/userfile"
	"github.com/tierhost/tierhost/plugin"
	"github.com/tierhost/tierhost/records/canon"
)

// FindOp makes the checks that sync and background runs share.
func FindOp(state *app.State, name, member string) (*app.Op, error) {
	switch op := state.Manifest.Ops[name]; {
	case !app.MemberName.MatchString(member):
		return nil, plugin.Errorf(plugin.CodeBadRequest, "the member %.70q is not 1 to 64 letters, digits and ._@-", member)
	case op == nil:
		return nil, plugin.Errorf(plugin.CodeNotFound, "%s declares no op %.70q; %s",
			app.ManifestName, name, userfile.Suggest(name, slices.Collect(maps.Keys(state.Manifest.Ops))))
	case op.Durable && state.Settings.Host.Parity:
		return nil, plugin.Errorf(plugin.CodeForbidden, "the hosted platform has no durable ops, and parity is on")
	default:
		return op, nil
	}
}

// CheckValue returns an input or a result in canonical form. All but its size is the fault that code names.
func CheckValue(name string, value []byte, schema *app.Schema, limits *config.Limits, code plugin.Code) ([]byte, error) {
	value, err := canon.Normalize(value, limits.JSONDepth)
	if err != nil {
		return nil, plugin.Errorf(code, "the %s is refused as JSON: %v", name, err)
	}
	if int64(len(value)) > limits.BodyBytes {
		return nil, plugin.Errorf(plugin.CodePayloadTooLarge, "the %s is %d bytes and limits.body_bytes is %d; make it smaller, or raise the limit in plugin.toml",
			name, len(value), limits.BodyBytes)
	}
	if err := schema.Check(name, value); err != nil {
		return nil, plugin.Errorf(code, "the %s does not fit the op's schema: %v", name, err)
	}
	return value, nil
}

// timeLimit gives an op's limit, and the setting that raises it.
func timeLimit(op *app.Op, settings *config.Settings, background bool) (config.Millis, string) {
	limit, key := settings.Limits.SyncOpTimeout, "limits.sync_op_timeout_ms in plugin.toml"
	if background && (op.Timeout > 0 || !settings.Host.Parity) {
		limit, key = settings.Limits.BackgroundOpTimeout, "limits.background_op_timeout_ms in plugin.toml"
	}
	if op.Timeout > 0 && op.Timeout < limit {
		return op.Timeout, "its timeout_ms in " + app.ManifestName
	}
	return limit, key
}
