package records

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"strconv"

	"github.com/tierhost/tierhost/host-sdk/internal/base/jsonobject"
	"github.com/tierhost/tierhost/host-sdk/internal/broker"
	"github.com/tierhost/tierhost/host-sdk/internal/broker/reads"
	"github.com/tierhost/tierhost/host-sdk/internal/parity"
	"github.com/tierhost/tierhost/records"
	"github.com/tierhost/tierhost/records/canon"
	"github.com/tierhost/tierhost/records/database"
)

// A reader turns a call into a read of its collection, as that would be with a draft's writes.
type reader func(call *broker.Call, c records.Collection, draft *records.Draft) (reads.Read, error)

func (h handlers) serveRead(prepare reader) func(context.Context, *broker.Call) ([]byte, error) {
	return func(ctx context.Context, call *broker.Call) ([]byte, error) {
		collection, err := collectionOf(call)
		if err != nil {
			return nil, err
		}
		read, err := prepare(call, collection, &records.Draft{})
		if err != nil {
			return nil, err
		}
		return call.Read(ctx, h.db, read)
	}
}

func (handlers) get(call *broker.Call, c records.Collection, draft *records.Draft) (reads.Read, error) {
	id, err := call.Args.String("id")
	return readRecord(c, id, draft, func(record records.Record) []byte {
		if record.Version == 0 {
			record.Data = []byte("null")
		}
		return fmt.Appendf(nil, `{"doc":%s,"found":%t,"version":%d}`, record.Data, record.Version > 0, record.Version)
	}), err
}

func readRecord(c records.Collection, id string, draft *records.Draft, encode func(records.Record) []byte) reads.Read {
	written, isWritten := draft.Find(c, id)
	return reads.Read{Topic: c.TopicOf(id), Fetch: func(_ context.Context, tx database.Tx) ([]byte, error) {
		if isWritten {
			return encode(written), nil
		}
		record, err := records.GetIn(tx, c, id)
		return encode(record), err
	}}
}

// selectionOf reads the options that say which records match.
func selectionOf(call *broker.Call, options jsonobject.Object, pending []records.Record) (records.Query, error) {
	prefix, err := options.String("prefix")
	query := records.Query{Where: options.Value("where"), Range: options.Value("range"), Prefix: prefix, Pending: pending}
	if warning := WarnOfOperators(query.Where); warning != "" {
		call.Warn(warning)
	}
	if prefix != "" || !canon.IsNull(query.Range) {
		err = cmp.Or(err, parity.Of(call.Settings).Check(parity.Ranges))
	}
	return query, err
}

// operatorKey matches, in canonical JSON, a key that other databases take for an operator.
var operatorKey = regexp.MustCompile(`[{,]"([gl]te|\$(?:[gl]te?|eq|ne|n?in|or|and|nor|not|all|exists|regex|like|between))":`)

// WarnOfOperators returns a warning if a filter seems to use an operator, and otherwise "".
func WarnOfOperators(where []byte) string {
	found := operatorKey.FindSubmatch(where)
	if found == nil {
		return ""
	}
	return fmt.Sprintf("where has no operators, so %q matches only records that have that very key; "+
		`to compare values, use range, as in {"range": {"price": {"gt": 5}}}`, found[1])
}

func (h handlers) query(call *broker.Call, c records.Collection, draft *records.Draft) (reads.Read, error) {
	options, optionsErr := call.Args.Options("options", "where", "range", "prefix", "sort", "after", "limit")
	query, selectionErr := selectionOf(call, options, draft.Pending(c))
	sort, sortErr := options.String("sort")
	after, afterErr := options.String("after")
	limit, limitErr := options.Integer("limit")
	query.Sort, query.After, query.Limit = sort, after, records.MaxLimit
	if limit != nil {
		query.Limit = int(*limit)
	}
	return reads.Read{
		Topic: c.Topic(),
		First: func(ctx context.Context) ([]byte, error) { return encodePage(h.store.Query(ctx, c, query)) },
		Fetch: func(ctx context.Context, tx database.Tx) ([]byte, error) {
			return encodePage(records.QueryIn(ctx, tx, c, query))
		},
	}, cmp.Or(optionsErr, selectionErr, sortErr, afterErr, limitErr)
}

func encodePage(page records.Page, err error) ([]byte, error) {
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
	return fmt.Appendf(answer, `],"next_cursor":%s}`, cursor), err
}

func (h handlers) count(call *broker.Call, c records.Collection, draft *records.Draft) (reads.Read, error) {
	options, optionsErr := call.Args.Options("options", "where", "range", "prefix")
	query, selectionErr := selectionOf(call, options, draft.Pending(c))
	encode := func(count int64, err error) ([]byte, error) { return strconv.AppendInt(nil, count, 10), err }
	return reads.Read{
		Topic: c.Topic(),
		First: func(ctx context.Context) ([]byte, error) { return encode(h.store.Count(ctx, c, query)) },
		Fetch: func(ctx context.Context, tx database.Tx) ([]byte, error) {
			return encode(records.CountIn(ctx, tx, c, query))
		},
	}, cmp.Or(optionsErr, selectionErr)
}
