package service

import (
	"context"
	"fmt"
	"strings"

	"github.com/tierhost/tierhost/host-sdk/api"
	"github.com/tierhost/tierhost/host-sdk/internal/base/errcode"
	recordcalls "github.com/tierhost/tierhost/host-sdk/internal/capability/records"
	"github.com/tierhost/tierhost/host-sdk/internal/service/recordline"
	"github.com/tierhost/tierhost/plugin"
	"github.com/tierhost/tierhost/records"
	"github.com/tierhost/tierhost/records/database"
)

const maxCollectionsListed = 1000

func (s *Service) records() *records.Store { return records.NewStore(s.config.DB) }

// Collections lists the collections that hold records.
func (s *Service) Collections() (api.CollectionList, error) {
	counts, err := s.records().Collections(maxCollectionsListed + 1)
	if err != nil {
		return api.CollectionList{}, errcode.Add(err)
	}
	list := api.CollectionList{Collections: []api.Collection{}, Truncated: len(counts) > maxCollectionsListed}
	for _, count := range counts[:min(len(counts), maxCollectionsListed)] {
		list.Collections = append(list.Collections, api.Collection{
			Scope:      recordline.Scope(count.Collection),
			Member:     count.Owner,
			Collection: count.Name,
			Records:    count.Records,
		})
	}
	return list, nil
}

// Records returns a page of a collection's records.
func (s *Service) Records(ctx context.Context, ref api.CollectionRef, query api.RecordQuery) (api.RecordPage, error) {
	collection, err := collectionOf(ref)
	if err != nil {
		return api.RecordPage{}, err
	}
	where, err := s.canonical("where", query.Where)
	if err != nil {
		return api.RecordPage{}, fmt.Errorf(`%w; give an object such as {"done": true}`, err)
	}
	within, err := s.canonical("range", query.Range)
	if err != nil {
		return api.RecordPage{}, fmt.Errorf(`%w; give an object such as {"price": {"gte": 5}}`, err)
	}
	found, err := s.records().Query(ctx, collection, records.Query{
		Where:  where,
		Range:  within,
		Prefix: query.Prefix,
		Sort:   query.Sort,
		After:  string(query.After),
		Limit:  valueOr(query.Limit, records.MaxLimit),
	})
	if err != nil {
		return api.RecordPage{}, errcode.Add(err)
	}
	page := api.RecordPage{Records: []api.Record{}, NextCursor: api.Cursor(found.NextCursor), Warning: recordcalls.WarnOfOperators(where)}
	for _, record := range found.Records {
		page.Records = append(page.Records, describeRecord(collection, record))
	}
	return page, nil
}

// Record returns one record.
func (s *Service) Record(ref api.CollectionRef, id string) (api.Record, error) {
	collection, err := collectionOf(ref)
	if err != nil {
		return api.Record{}, err
	}
	record, err := s.records().Get(collection, id)
	if err != nil {
		return api.Record{}, errcode.Add(err)
	}
	if record.Version == 0 {
		return api.Record{}, noSuchRecord(collection, record.ID)
	}
	return describeRecord(collection, record), nil
}

// PutRecord stores a record in a collection that the manifest declares.
func (s *Service) PutRecord(
	ctx context.Context, ref api.CollectionRef, id string, request api.PutRecordRequest,
) (api.Stored, error) {
	collection, err := collectionOf(ref)
	if err != nil {
		return api.Stored{}, err
	}
	state := s.CurrentState()
	if err := recordcalls.CheckGrant(state.Manifest, recordline.Scope(collection), collection.Name); err != nil {
		return api.Stored{}, err
	}
	data, err := s.canonical("data", request.Data)
	if err != nil {
		return api.Stored{}, err
	}
	limits := recordcalls.Limits(collection, &state.Settings.Limits)
	version, err := s.records().Put(ifMatch(ctx, collection, id, request.IfMatch), collection, id, data, request.Version, limits)
	return api.Stored{Version: version}, errcode.Add(err)
}

// DeleteRecord deletes a record, which must exist.
func (s *Service) DeleteRecord(
	ctx context.Context, ref api.CollectionRef, id string, request api.DeleteRecordRequest,
) error {
	collection, err := collectionOf(ref)
	if err != nil {
		return err
	}
	deleted, err := s.records().Delete(ifMatch(ctx, collection, id, request.IfMatch), collection, id, request.Version)
	if err == nil && !deleted {
		return noSuchRecord(collection, id)
	}
	return errcode.Add(err)
}

// ifMatch makes a write fail unless the record has an ETag. An empty one asks for nothing.
func ifMatch(ctx context.Context, collection records.Collection, id, etag string) context.Context {
	if etag == "" {
		return ctx
	}
	etag = strings.TrimPrefix(etag, "W/") // A proxy that compresses adds this.
	return database.WithGuard(ctx, func(tx database.Tx) error {
		record, err := records.GetIn(tx, collection, id)
		if err == nil && describeRecord(collection, record).ETag() != etag {
			return plugin.Errorf(plugin.CodeVersionConflict, "record %q has changed since it was read; get it again and retry", id)
		}
		return err
	})
}

func collectionOf(ref api.CollectionRef) (records.Collection, error) {
	return recordline.Collection(ref.Scope, ref.Member, ref.Collection)
}

func describeRecord(collection records.Collection, record records.Record) api.Record {
	return api.Record{
		Scope:      recordline.Scope(collection),
		Member:     collection.Owner,
		Collection: collection.Name,
		ID:         record.ID,
		Version:    record.Version,
		Data:       storedValue(record.Data),
	}
}

func noSuchRecord(collection records.Collection, id string) error {
	scope := strings.TrimSpace(collection.Owner + " " + recordline.Scope(collection))
	return plugin.Errorf(plugin.CodeNotFound, "the %s collection %q has no record %q", scope, collection.Name, id)
}
