// Package capsule implements ctx.capsule, the private files of each member.
package capsule

import (
	"cmp"
	"context"
	"fmt"

	"github.com/tierhost/tierhost/host-sdk/api"
	"github.com/tierhost/tierhost/host-sdk/internal/broker"
	"github.com/tierhost/tierhost/host-sdk/internal/broker/reads"
	"github.com/tierhost/tierhost/plugin"
	"github.com/tierhost/tierhost/records/capsule"
	"github.com/tierhost/tierhost/records/database"
)

const maxPage = 1000

type handlers struct {
	db    *database.DB
	store *capsule.Store
}

// Handlers returns the calls of ctx.capsule.
func Handlers(db *database.DB) []broker.Handler {
	h := handlers{db, capsule.NewStore(db)}
	return []broker.Handler{
		{Name: "capsule_read", Serve: h.read, ReadOnly: true},
		{Name: "capsule_list", Serve: h.list, ReadOnly: true},
		{Name: "capsule_write", Serve: h.write},
		{Name: "capsule_delete", Serve: h.delete},
	}
}

func (h handlers) read(ctx context.Context, call *broker.Call) ([]byte, error) {
	path, err := call.Args.String("path")
	if err != nil {
		return nil, err
	}
	member := call.Member
	data, err := call.Read(ctx, h.db, reads.Read{
		Topic: capsule.Topic(member),
		Fetch: func(_ context.Context, tx database.Tx) ([]byte, error) { return capsule.ReadIn(tx, member, path) },
	})
	if err != nil {
		return nil, err
	}
	limit := call.Settings.Limits.CapsuleReadTotalBytes
	if total, ok := call.Charge("capsule bytes read", int64(len(data)), limit); !ok {
		return nil, plugin.Errorf(plugin.CodePayloadTooLarge,
			"this run would have read %d bytes of files and limits.capsule_read_total_bytes is %d; read less", total, limit)
	}
	return broker.EncodeBytes(data), nil
}

func (h handlers) write(ctx context.Context, call *broker.Call) ([]byte, error) {
	path, pathErr := call.Args.String("path")
	data, dataErr := call.Content()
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

func (h handlers) delete(ctx context.Context, call *broker.Call) ([]byte, error) {
	path, err := call.Args.String("path")
	if err != nil {
		return nil, err
	}
	deleted, err := h.store.Delete(ctx, call.Member, path)
	return fmt.Appendf(nil, `{"deleted":%t}`, deleted), err
}

// list answers with a page of files. Its cursor is the last one's path.
func (h handlers) list(ctx context.Context, call *broker.Call) ([]byte, error) {
	prefix, prefixErr := call.Args.String("prefix")
	after, limit, pageErr := call.Page(maxPage)
	if err := cmp.Or(prefixErr, pageErr); err != nil {
		return nil, err
	}
	member := call.Member
	return call.Read(ctx, h.db, reads.Read{
		Topic: capsule.Topic(member),
		Fetch: func(_ context.Context, tx database.Tx) ([]byte, error) {
			found, err := capsule.ListOwn(tx, member, prefix, after, limit+1)
			if err != nil {
				return nil, err
			}
			files, next := []map[string]any{}, api.Cursor("")
			for _, file := range found[:min(limit, len(found))] {
				files = append(files, map[string]any{"path": file.Path, "size_bytes": file.Size})
			}
			if len(found) > limit {
				next = api.Cursor(found[limit-1].Path)
			}
			return broker.Encode(map[string]any{"files": files, "next_cursor": next})
		},
	})
}
