package client

import (
	"context"
	"io"
	"net/http"

	"github.com/tierhost/tierhost/host-sdk/api"
)

func collectionParams(ref api.CollectionRef) params {
	return params{"scope": ref.Scope, "member": ref.Member, "collection": ref.Collection}
}

func recordPath(ref api.CollectionRef, id string) string {
	query := collectionParams(ref)
	query["id"] = id
	return query.addTo("/api/record")
}

// Collections lists the collections that hold records.
func (c *Client) Collections(ctx context.Context) (api.CollectionList, error) {
	return get[api.CollectionList](ctx, c, "/api/collections")
}

// Records returns a page of a collection's records.
func (c *Client) Records(ctx context.Context, ref api.CollectionRef, query api.RecordQuery) (api.RecordPage, error) {
	values := collectionParams(ref)
	values["where"] = string(query.Where)
	values["range"] = string(query.Range)
	values["prefix"] = query.Prefix
	values["sort"] = query.Sort
	values["after"] = string(query.After)
	values["limit"] = formatLimit(query.Limit)
	return get[api.RecordPage](ctx, c, values.addTo("/api/records"))
}

// Record returns one record.
func (c *Client) Record(ctx context.Context, ref api.CollectionRef, id string) (api.Record, error) {
	return get[api.Record](ctx, c, recordPath(ref, id))
}

// PutRecord stores a record in a collection that the manifest declares.
func (c *Client) PutRecord(
	ctx context.Context, ref api.CollectionRef, id string, request api.PutRecordRequest,
) (api.Stored, error) {
	return do[api.Stored](ctx, c, http.MethodPut, recordPath(ref, id), request)
}

// DeleteRecord deletes a record, which must exist.
func (c *Client) DeleteRecord(
	ctx context.Context, ref api.CollectionRef, id string, request api.DeleteRecordRequest,
) error {
	return c.send(ctx, http.MethodDelete, recordPath(ref, id), request)
}

// ExportRecords streams one snapshot of the records, with an [api.Record] on each line. Each field of filter that
// is set narrows the selection. If the export fails partway, a read returns an error other than [io.EOF],
// and an unfinished last line may hold the cause as an [api.Failure]. The caller must close the stream.
func (c *Client) ExportRecords(ctx context.Context, filter api.CollectionRef) (io.ReadCloser, error) {
	return c.open(ctx, http.MethodGet, collectionParams(filter).addTo("/api/records/export"), nil)
}

// ImportRecords streams the lines of an export to the host, which stores all of them or none.
// It does not close lines.
func (c *Client) ImportRecords(ctx context.Context, lines io.Reader) (api.Imported, error) {
	return upload[api.Imported](ctx, c, "/api/records/import", lines)
}
