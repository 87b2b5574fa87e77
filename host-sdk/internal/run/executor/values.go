package executor

import (
	"github.com/tierhost/tierhost/host-sdk/internal/app"
	"github.com/tierhost/tierhost/host-sdk/internal/app/config"
	"github.com/tierhost/tierhost/plugin"
	"github.com/tierhost/tierhost/records/canon"
)

// CheckValue returns an input, a result or a payload in canonical form.
// Every fault except its size is reported with the given code.
func CheckValue(name string, value []byte, schema *app.Schema, limits *config.Limits, code plugin.Code) ([]byte, error) {
	value, err := canon.Normalize(value, limits.JSONDepth)
	if err != nil {
		return nil, plugin.Errorf(code, "the %s is refused as JSON: %v", name, err)
	}
	if int64(len(value)) > limits.BodyBytes {
		return nil, plugin.Errorf(plugin.CodePayloadTooLarge,
			"the %s is %d bytes and limits.body_bytes is %d; make it smaller, or raise the limit in plugin.toml",
			name, len(value), limits.BodyBytes)
	}
	if err := schema.Check(name, value); err != nil {
		return nil, plugin.Errorf(code, "the %s does not fit its schema: %v", name, err)
	}
	return value, nil
}

// CheckName checks a name that an op or a caller has chosen for something that is stored. what says for what.
func CheckName(what, name string) error {
	const maxBytes = 200
	if name == "" || len(name) > maxBytes || !canon.Storable(canon.AppendString(nil, name)) {
		return plugin.Errorf(plugin.CodeBadRequest, "%s is 1 to %d bytes with no NUL, not %.70q", what, maxBytes, name)
	}
	return nil
}
