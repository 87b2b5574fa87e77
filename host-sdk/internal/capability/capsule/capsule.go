// Package capsule implements ctx.capsule, the private files of each member.
package capsule

import (
	"cmp"
	"context"
	"encoding/base64"

	"github.com/tierhost/tierhost/host-sdk/internal/base/errcode"
	"github.com/tierhost/tierhost/host-sdk/internal/base/jsonobject"
	"github.com/tierhost/tierhost/host-sdk/internal/broker"
	"github.com/tierhost/tierhost/plugin"
	"github.com/tierhost/tierhost/records/canon"
	"github.com/tierhost/tierhost/records/capsule"
	"github.com/tierhost/tierhost/records/database"
)

type handlers struct{ store *capsule.Store }

// Handlers returns the calls of ctx.capsule.
func Handlers(db *database.DB) []broker.Handler {
	h := handlers{capsule.NewStore(db)}
	return []broker.Handler{
		{Name: "capsule_read", Serve: h.read},
		{Name: "capsule_write", Serve: h.write},
	}
}

func (h handlers) read(_ context.Context, call *broker.Call) ([]byte, error) {
	path, err := call.Args.String("path")
	if err != nil {
		return nil, err
	}
	data, err := h.store.Read(call.Member, path)
	if err != nil {
		return nil, err
	}
	limit := call.Settings.Limits.CapsuleReadTotalBytes
	if total, ok := call.Charge("capsule bytes read", int64(len(data)), limit); !ok {
		return nil, plugin.Errorf(plugin.CodePayloadTooLarge,
			"this run would have read %d bytes of files and limits.capsule_read_total_bytes is %d; read less", total, limit)
	}
	return append(base64.StdEncoding.AppendEncode([]byte(`{"base64":"`), data), `"}`...), nil
}

func (h handlers) write(ctx context.Context, call *broker.Call) ([]byte, error) {
	path, pathErr := call.Args.String("path")
	data, dataErr := fileContent(call.Args)
	if err := cmp.Or(pathErr, dataErr); err != nil {
		return nil, err
	}
	limits := &call.Settings.Limits
	path, err := h.store.Write(ctx, call.Member, path, data,
		capsule.Limits{FileBytes: limits.CapsuleFileBytes, QuotaBytes: limits.RecordsInstallationQuota})
	if err != nil {
		return nil, err
	}
	return broker.Encode(map[string]any{"path": path, "size_bytes": len(data)})
}

func fileContent(args jsonobject.Object) ([]byte, error) {
	if text, ok := canon.String(args.Value("text")); ok {
		return []byte(text), nil
	}
	encoded, ok := canon.String(args.Value("base64"))
	data, err := base64.StdEncoding.DecodeString(encoded)
	if !ok || err != nil {
		return nil, errcode.BadRequest("a file's content must be bytes, or text with no lone surrogate")
	}
	return data, nil
}
