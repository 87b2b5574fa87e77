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
	"github.com/tierhost/tierhost/records/database"
)

type handlers struct {
	db    *database.DB
	store *records.Store
}

// Handlers returns the calls of ctx.records, and of its transactions.
func Handlers(db *database.DB) []broker.Handler {
	h := handlers{db, records.NewStore(db)}
	return append(h.transactionHandlers(), []broker.Handler{
		{Name: "records_get", Serve: h.serveRead(h.get), ReadOnly: true},
		{Name: "records_query", Serve: h.serveRead(h.query), ReadOnly: true, ExtraDepth: 1},
		{Name: "records_count", Serve: h.serveRead(h.count), ReadOnly: true, ExtraDepth: 1},
		{Name: "records_put", Serve: h.put},
		{Name: "records_delete", Serve: h.delete},
	}...)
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
