package broker

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/tierhost/tierhost/host-sdk/internal/app"
	"github.com/tierhost/tierhost/host-sdk/internal/app/config"
	"github.com/tierhost/tierhost/host-sdk/internal/base/errcode"
	"github.com/tierhost/tierhost/host-sdk/internal/base/jsonobject"
	"github.com/tierhost/tierhost/records"
	"github.com/tierhost/tierhost/records/canon"
)

// collection makes the checks that every records call begins with.
func (s *Session) collection(args jsonobject.Object) (records.Collection, error) {
	var c records.Collection
	scope, _ := args.String("scope")
	if scope != app.ScopeGlobal && scope != app.ScopeInstallation {
		return c, errcode.BadRequest("the scope must be %q or %q, not %.50s", app.ScopeGlobal, app.ScopeInstallation, args.Value("scope"))
	}
	name, err := args.String("collection")
	switch c.Name = strings.TrimSpace(name); {
	case err != nil:
		return c, err
	case c.Name == "":
		return c, errcode.BadRequest("the collection is blank")
	case scope == app.ScopeInstallation:
		c.Owner = s.Member
	}
	return c, CheckDeclared(s.Manifest, scope, c.Name)
}

// CheckDeclared refuses a scope or a collection that the manifest does not grant.
func CheckDeclared(manifest *app.Manifest, scope, collection string) error {
	switch {
	case !slices.Contains(manifest.Scopes, scope):
		return undeclared("scope", scope, "capabilities.server.records.scopes", nil)
	case !slices.Contains(manifest.Collections, collection):
		return undeclared("collection", collection, "capabilities.server.records.collections", manifest.Collections)
	}
	return nil
}

// RecordLimits are those of a write to a collection.
func RecordLimits(c records.Collection, limits *config.Limits) records.Limits {
	if c.Owner == "" {
		return records.Limits{DocumentBytes: limits.RecordDocBytes, QuotaBytes: limits.RecordsGlobalQuota}
	}
	return records.Limits{DocumentBytes: limits.RecordDocBytes, QuotaBytes: limits.RecordsInstallationQuota}
}

// target reads which record a call is for, and the version that it must have.
func (s *Session) target(args jsonobject.Object) (c records.Collection, id string, version *int64, err error) {
	if c, err = s.collection(args); err != nil {
		return c, "", nil, err
	}
	id, idErr := args.String("id")
	options, optionsErr := args.Options("options", "version")
	version, err = options.Integer("version")
	return c, id, version, cmp.Or(idErr, optionsErr, err)
}

func (s *Session) recordsGet(_ context.Context, args jsonobject.Object) ([]byte, error) {
	c, id, _, err := s.target(args)
	if err != nil {
		return nil, err
	}
	record, err := s.records.Get(c, id)
	if record.Version == 0 {
		record.Data = []byte("null")
	}
	return fmt.Appendf(nil, `{"doc":%s,"found":%t,"version":%d}`, record.Data, record.Version > 0, record.Version), err
}

func (s *Session) recordsPut(ctx context.Context, args jsonobject.Object) ([]byte, error) {
	c, id, ifVersion, err := s.target(args)
	if err != nil {
		return nil, err
	}
	version, err := s.records.Put(ctx, c, id, args.Value("data"), ifVersion, RecordLimits(c, s.limits))
	return fmt.Appendf(nil, `{"version":%d}`, version), err
}

func (s *Session) recordsDelete(ctx context.Context, args jsonobject.Object) ([]byte, error) {
	c, id, ifVersion, err := s.target(args)
	if err != nil {
		return nil, err
	}
	deleted, err := s.records.Delete(ctx, c, id, ifVersion)
	return fmt.Appendf(nil, `{"deleted":%t}`, deleted), err
}

func (s *Session) recordsQuery(ctx context.Context, args jsonobject.Object) ([]byte, error) {
	c, err := s.collection(args)
	if err != nil {
		return nil, err
	}
	options, err := args.Options("options", "where", "sort", "after", "limit")
	sort, sortErr := options.String("sort")
	after, afterErr := options.String("after")
	limit, limitErr := options.Integer("limit")
	if err := cmp.Or(err, sortErr, afterErr, limitErr); err != nil {
		return nil, err
	}
	query := records.Query{Where: options.Value("where"), Sort: sort, After: after, Limit: records.MaxLimit}
	if limit != nil {
		query.Limit = int(*limit)
	}
	page, err := s.records.Query(ctx, c, query)
	if err != nil {
		return nil, err
	}

	answer := []byte(`{"documents":[`)
	for i, record := range page.Records {
		if i > 0 {
			answer = append(answer, ',')
		}
		answer = fmt.Appendf(answer, `{"data":%s,"doc":%s,"version":%d}`, record.Data, canon.AppendString(nil, record.ID), record.Version)
	}
	cursor := []byte("null")
	if page.NextCursor != "" {
		cursor = canon.AppendString(nil, page.NextCursor)
	}
	return fmt.Appendf(answer, `],"next_cursor":%s}`, cursor), nil
}
