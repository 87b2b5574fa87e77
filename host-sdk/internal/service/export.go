package service

import (
	"cmp"
	"io"

	"github.com/tierhost/tierhost/host-sdk/api"
	"github.com/tierhost/tierhost/host-sdk/internal/app"
	"github.com/tierhost/tierhost/host-sdk/internal/base/errcode"
	"github.com/tierhost/tierhost/host-sdk/internal/service/recordline"
	"github.com/tierhost/tierhost/records"
)

// ExportRecords writes one snapshot of the records to out, as JSON lines. Each field of filter that is set narrows
// the selection.
func (s *Service) ExportRecords(filter api.CollectionRef, out io.Writer) error {
	allMembers := filter.Scope == app.ScopeInstallation && filter.Member == ""
	if !allMembers {
		if _, err := recordline.Collection(filter.Scope, filter.Member, cmp.Or(filter.Collection, "any")); err != nil {
			return err
		}
	}
	return errcode.Add(s.records().Export(func(collection records.Collection, record records.Record) error {
		if !selects(filter, collection) {
			return nil
		}
		line := recordline.Line{Collection: collection, Record: record}.Encode()
		_, err := out.Write(append(line, '\n'))
		return err
	}))
}

func selects(filter api.CollectionRef, collection records.Collection) bool {
	return (filter.Scope == "" || filter.Scope == recordline.Scope(collection)) &&
		(filter.Member == "" || filter.Member == collection.Owner) &&
		(filter.Collection == "" || filter.Collection == collection.Name)
}
