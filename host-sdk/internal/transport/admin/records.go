package admin

import (
	"encoding/json"
	"net/http"

	"github.com/tierhost/tierhost/host-sdk/api"
	"github.com/tierhost/tierhost/host-sdk/internal/transport/httpx"
	"github.com/tierhost/tierhost/plugin"
)

func (r *request) collection() api.CollectionRef {
	return api.CollectionRef{Scope: r.query("scope"), Member: r.query("member"), Collection: r.query("collection")}
}

func (a *admin) listCollections(*request) (any, error) { return a.service.Collections() }

func (a *admin) listRecords(r *request) (any, error) {
	return a.service.Records(r.Context(), r.collection(), api.RecordQuery{
		Where:  json.RawMessage(r.query("where")),
		Range:  json.RawMessage(r.query("range")),
		Prefix: r.query("prefix"),
		Sort:   r.query("sort"),
		After:  api.Cursor(r.query("after")),
		Limit:  r.limit(),
	})
}

func (a *admin) getRecord(r *request) (any, error) {
	record, err := a.service.Record(r.collection(), r.query("id"))
	if err == nil {
		r.w.Header().Set("ETag", record.ETag())
	}
	return record, err
}

func (a *admin) putRecord(r *request) (any, error) {
	var body api.PutRecordRequest
	err := a.decode(r, valueField("data", &body.Data), integerField("version", &body.Version), stringField("if_match", &body.IfMatch))
	if err != nil {
		return nil, err
	}
	return a.service.PutRecord(r.Context(), r.collection(), r.query("id"), body)
}

func (a *admin) deleteRecord(r *request) (any, error) {
	var body api.DeleteRecordRequest
	if err := a.decode(r, integerField("version", &body.Version), stringField("if_match", &body.IfMatch)); err != nil {
		return nil, err
	}
	return empty, a.service.DeleteRecord(r.Context(), r.collection(), r.query("id"), body)
}

func (a *admin) exportRecords(r *request) error {
	r.w.Header().Set("Content-Type", "application/x-ndjson")
	out := &httpx.StreamWriter{Response: r.w, Timeout: httpx.TransferTimeout}
	err := a.service.ExportRecords(r.collection(), out)
	if err != nil && out.Started {
		// The status has gone out, so the cause follows as an unfinished line, and then the connection is broken.
		failure, _ := json.Marshal(api.Failure{Error: plugin.AsError(err)}) // Two strings always encode.
		_, _ = out.Write(failure)
		_ = http.NewResponseController(r.w).Flush()
		panic(http.ErrAbortHandler)
	}
	return err
}

func (a *admin) importRecords(r *request) (any, error) {
	body, _, err := httpx.Decompress(r.w, r.Request, httpx.StreamReader(r.w, r.Request))
	if err != nil {
		return nil, err
	}
	return a.service.ImportRecords(r.Context(), body)
}
