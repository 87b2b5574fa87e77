// Package records implements ctx.records.
package records

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/tierhost/tierhost/host-sdk/internal/app"
	"github.com/tierhost/tierhost/host-sdk/internal/app/config"
	"github.com/tierhost/tierhost/host-sdk/internal/base/errcode"
	"github.com/tierhost/tierhost/host-sdk/internal/broker"
	"github.com/tierhost/tierhost/records"
	"github.com/tierhost/tierhost/records/canon"
	"github.com/tierhost/tierhost/records/database"
)

type handlers struct{ store *records.Store }

// Handlers returns the calls of ctx.records.
func Handlers(db *database.DB) []broker.Handler {
	h := handlers{records.NewStore(db)}
	return []broker.Handler{
		{Name: "records_get", Serve: h.get},
		{Name: "records_put", Serve: h.put},
		{Name: "records_delete", Serve: h.delete},
		{Name: "records_query", Serve: h.query, ExtraDepth: 1},
	}
}

// CheckGrant refuses a scope or a collection that the manifest does not declare.
func CheckGrant(manifest *app.Manifest, scope, collection string) error {
	switch {
	case !slices.Contains(manifest.Scopes, scope):
		return broker.Undeclared("scope", scope, "capabilities.server.records.scopes", nil)
	case !slices.Contains(manifest.Collections, collection):
		return broker.Undeclared("collection", collection, "capabilities.server.records.collections", manifest.Collections)
	}
	return nil
}

// Limits returns the limits of a write to a collection.
func Limits(c records.Collection, limits *config.Limits) records.Limits {
	if c.Owner == "" {
		return records.Limits{DocumentBytes: limits.RecordDocBytes, QuotaBytes: limits.RecordsGlobalQuota}
	}
	return records.Limits{DocumentBytes: limits.RecordDocBytes, QuotaBytes: limits.RecordsInstallationQuota}
}

// collectionOf returns the collection that a call names, if the app may use it.
func collectionOf(call *broker.Call) (c records.Collection, err error) {
	scope, _ := call.Args.String("scope")
	if scope != app.ScopeGlobal && scope != app.ScopeInstallation {
		return c, errcode.BadRequest("the scope must be %q or %q, not %.50s",
			app.ScopeGlobal, app.ScopeInstallation, call.Args.Value("scope"))
	}
	name, err := call.Args.String("collection")
	c.Name = strings.TrimSpace(name)
	switch {
	case err != nil:
		return c, err
	case c.Name == "":
		return c, errcode.BadRequest("the collection is blank")
	case scope == app.ScopeInstallation:
		c.Owner = call.Member
	}
	return c, CheckGrant(call.Manifest, scope, c.Name)
}

// A target is the record that a call is for.
type target struct {
	collection records.Collection
	id         string
	ifVersion  *int64
}

func targetOf(call *broker.Call) (target, error) {
	collection, collectionErr := collectionOf(call)
	id, idErr := call.Args.String("id")
	options, optionsErr := call.Args.Options("options", "version")
	version, versionErr := options.Integer("version")
	return target{collection, id, version}, cmp.Or(collectionErr, idErr, optionsErr, versionErr)
}

func (h handlers) get(_ context.Context, call *broker.Call) ([]byte, error) {
	t, err := targetOf(call)
	if err != nil {
		return nil, err
	}
	record, err := h.store.Get(t.collection, t.id)
	if record.Version == 0 {
		record.Data = []byte("null")
	}
	return fmt.Appendf(nil, `{"doc":%s,"found":%t,"version":%d}`, record.Data, record.Version > 0, record.Version), err
}

func (h handlers) put(ctx context.Context, call *broker.Call) ([]byte, error) {
	t, err := targetOf(call)
	if err != nil {
		return nil, err
	}
	limits := Limits(t.collection, &call.Settings.Limits)
	version, err := h.store.Put(ctx, t.collection, t.id, call.Args.Value("data"), t.ifVersion, limits)
	return fmt.Appendf(nil, `{"version":%d}`, version), err
}

func (h handlers) delete(ctx context.Context, call *broker.Call) ([]byte, error) {
	t, err := targetOf(call)
	if err != nil {
		return nil, err
	}
	deleted, err := h.store.Delete(ctx, t.collection, t.id, t.ifVersion)
	return fmt.Appendf(nil, `{"deleted":%t}`, deleted), err
}

func (h handlers) query(ctx context.Context, call *broker.Call) ([]byte, error) {
	collection, collectionErr := collectionOf(call)
	options, optionsErr := call.Args.Options("options", "where", "sort", "after", "limit")
	sort, sortErr := options.String("sort")
	after, afterErr := options.String("after")
	limit, limitErr := options.Integer("limit")
	if err := cmp.Or(collectionErr, optionsErr, sortErr, afterErr, limitErr); err != nil {
		return nil, err
	}
	query := records.Query{Where: options.Value("where"), Sort: sort, After: after, Limit: records.MaxLimit}
	if limit != nil {
		query.Limit = int(*limit)
	}
	page, err := h.store.Query(ctx, collection, query)
	if err != nil {
		return nil, err
	}
	return encodePage(page), nil
}

func encodePage(page records.Page) []byte {
	answer := []byte(`{"documents":[`)
	for i, record := range page.Records {
		if i > 0 {
			answer = append(answer, ',')
		}
		answer = fmt.Appendf(answer, `{"data":%s,"doc":%s,"version":%d}`,
			record.Data, canon.AppendString(nil, record.ID), record.Version)
	}
	cursor := []byte("null")
	if page.NextCursor != "" {
		cursor = canon.AppendString(nil, page.NextCursor)
	}
	return fmt.Appendf(answer, `],"next_cursor":%s}`, cursor)
}
