package service

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/tierhost/tierhost/host-sdk/api"
	"github.com/tierhost/tierhost/host-sdk/internal/app"
	"github.com/tierhost/tierhost/host-sdk/internal/app/config"
	"github.com/tierhost/tierhost/host-sdk/internal/base/errcode"
	recordcalls "github.com/tierhost/tierhost/host-sdk/internal/capability/records"
	"github.com/tierhost/tierhost/host-sdk/internal/service/recordline"
	"github.com/tierhost/tierhost/plugin"
	"github.com/tierhost/tierhost/records"
)

const maxImportBytes = 4 << 30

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

// ImportRecords stores every line of an export, or none of them. It copies source to a temporary file first, so
// that a slow sender does not block other writers.
func (s *Service) ImportRecords(ctx context.Context, source io.Reader) (api.Imported, error) {
	spool, err := os.CreateTemp(s.DataDir(), "import-")
	if err != nil {
		return api.Imported{}, err
	}
	defer spool.Close()
	if err := os.Remove(spool.Name()); err != nil {
		return api.Imported{}, err
	}
	size, err := io.Copy(spool, io.LimitReader(source, maxImportBytes+1))
	if size > maxImportBytes {
		err = errors.New("request body too large")
	}
	if err != nil {
		return api.Imported{}, errcode.BadRequest(
			"the body did not arrive whole, or is over 4 GiB: %v. Nothing was imported", err)
	}
	count, err := s.importLines(ctx, io.NewSectionReader(spool, 0, size))
	return api.Imported{Imported: count}, err
}

// importLines stores the lines in one transaction, and returns how many records they held.
func (s *Service) importLines(ctx context.Context, source io.Reader) (int, error) {
	limits := s.Limits()
	lines := bufio.NewScanner(source)
	lines.Buffer(nil, int(config.WireBytes(limits.RecordDocBytes)))
	var count, lineNumber int
	err := s.records().Import(ctx, func(restore records.Restore) error {
		for lineNumber++; lines.Scan(); lineNumber++ {
			if len(bytes.TrimSpace(lines.Bytes())) == 0 {
				continue
			}
			line, err := recordline.Parse(lines.Bytes(), limits)
			if err != nil {
				return err
			}
			if err := restore(line.Collection, line.Record, recordcalls.Limits(line.Collection, limits)); err != nil {
				return err
			}
			count++
		}
		if errors.Is(lines.Err(), bufio.ErrTooLong) {
			return plugin.Errorf(plugin.CodePayloadTooLarge,
				"it is far over limits.record_doc_bytes (%d); give one record on each line", limits.RecordDocBytes)
		}
		return lines.Err()
	})
	if err != nil {
		return 0, fmt.Errorf("line %d: %w. Nothing was imported", lineNumber, errcode.Add(err))
	}
	return count, nil
}
