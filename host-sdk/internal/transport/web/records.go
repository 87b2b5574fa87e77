package web

import (
	"cmp"
	"io"
	"net/http"
	"net/url"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/tierhost/tierhost/host-sdk/internal/app"
	"github.com/tierhost/tierhost/host-sdk/internal/app/config"
	"github.com/tierhost/tierhost/host-sdk/internal/base/jsonobject"
	"github.com/tierhost/tierhost/host-sdk/internal/broker"
	"github.com/tierhost/tierhost/host-sdk/internal/service/recordline"
	"github.com/tierhost/tierhost/plugin"
	"github.com/tierhost/tierhost/records"
	"github.com/tierhost/tierhost/records/canon"
)

const (
	maxCollectionsShown = 1000
	maxImportBytes      = 4 << 30
)

func (a *Admin) store() *records.Store { return records.NewStore(a.Jobs.DB) }

func (a *Admin) limits() *config.Limits { return &a.Workspace.Last().Settings.Limits }

// cursor gives null for the end of a list.
func cursor(next string) *string {
	if next == "" {
		return nil
	}
	return &next
}

func (a *Admin) listCollections(w http.ResponseWriter, _ *http.Request) error {
	counts, err := a.store().Collections(maxCollectionsShown + 1)
	if err != nil {
		return err
	}
	list := []any{}
	for _, count := range counts[:min(len(counts), maxCollectionsShown)] {
		list = append(list, map[string]any{"scope": recordline.Scope(count.Collection), "member": count.Owner, "collection": count.Name, "records": count.Records})
	}
	return writeJSON(w, http.StatusOK, map[string]any{"collections": list, "truncated": len(counts) > len(list)})
}

// inCollection makes an endpoint for the collection that the query names.
func inCollection(serve func(http.ResponseWriter, *http.Request, records.Collection, url.Values) error) endpoint {
	return func(w http.ResponseWriter, r *http.Request) error {
		query := r.URL.Query()
		c, err := recordline.Collection(query.Get("scope"), query.Get("member"), query.Get("collection"))
		if err != nil {
			return err
		}
		return serve(w, r, c, query)
	}
}

func (a *Admin) queryRecords(w http.ResponseWriter, r *http.Request, c records.Collection, query url.Values) error {
	where, err := canon.Normalize([]byte(cmp.Or(query.Get("where"), "null")), a.limits().JSONDepth)
	if err != nil {
		return plugin.Errorf(plugin.CodeBadRequest, `where is refused as JSON: %v; give an object such as {"done": true}`, err)
	}
	limit, _ := strconv.Atoi(cmp.Or(query.Get("limit"), strconv.Itoa(records.MaxLimit))) // The store refuses 0.
	page, err := a.store().Query(r.Context(), c, records.Query{Where: where, Sort: query.Get("sort"), After: query.Get("after"), Limit: limit})
	if err != nil {
		return err
	}
	lines := []recordline.Line{}
	for _, record := range page.Records {
		lines = append(lines, recordline.Line{Collection: c, Record: record})
	}
	return writeJSON(w, http.StatusOK, map[string]any{"records": lines, "next_cursor": cursor(page.NextCursor)})
}

func noSuchRecord(c records.Collection, id string) error {
	return plugin.Errorf(plugin.CodeNotFound, "the %s collection %q has no record %q", strings.TrimSpace(c.Owner+" "+recordline.Scope(c)), c.Name, id)
}

func (a *Admin) getRecord(w http.ResponseWriter, _ *http.Request, c records.Collection, query url.Values) error {
	record, err := a.store().Get(c, query.Get("id"))
	if err != nil || record.Version == 0 {
		return cmp.Or(err, noSuchRecord(c, record.ID))
	}
	return writeJSON(w, http.StatusOK, recordline.Line{Collection: c, Record: record})
}

func (a *Admin) putRecord(w http.ResponseWriter, r *http.Request, c records.Collection, query url.Values) error {
	return a.withObject(w, r, []string{"data", "version"}, func(body jsonobject.Object) error {
		ifVersion, err := body.Integer("version")
		if err := cmp.Or(err, broker.CheckDeclared(a.Workspace.Current().Manifest, recordline.Scope(c), c.Name)); err != nil {
			return err
		}
		version, err := a.store().Put(r.Context(), c, query.Get("id"), body.Value("data"), ifVersion, broker.RecordLimits(c, a.limits()))
		if err != nil {
			return err
		}
		return writeJSON(w, http.StatusOK, map[string]int64{"version": version})
	})
}

func (a *Admin) deleteRecord(w http.ResponseWriter, r *http.Request, c records.Collection, query url.Values) error {
	return a.withObject(w, r, []string{"version"}, func(body jsonobject.Object) error {
		ifVersion, err := body.Integer("version")
		if err != nil {
			return err
		}
		deleted, err := a.store().Delete(r.Context(), c, query.Get("id"), ifVersion)
		if err == nil && !deleted {
			err = noSuchRecord(c, query.Get("id"))
		}
		return writeDone(w, err)
	})
}

func (a *Admin) exportRecords(w http.ResponseWriter, r *http.Request) error {
	query := r.URL.Query()
	scope, member, name := query.Get("scope"), query.Get("member"), query.Get("collection")
	if scope != app.ScopeInstallation || member != "" {
		if _, err := recordline.Collection(scope, member, cmp.Or(name, "any")); err != nil {
			return err
		}
	}
	w.Header().Set("Content-Type", "application/x-ndjson")
	out, started := paced{w: w, patience: transferTimeout}, false
	err := a.store().Export(func(c records.Collection, record records.Record) error {
		if cmp.Or(scope, recordline.Scope(c)) != recordline.Scope(c) || cmp.Or(member, c.Owner) != c.Owner || cmp.Or(name, c.Name) != c.Name {
			return nil
		}
		line, _ := recordline.Line{Collection: c, Record: record}.MarshalJSON() // It never fails.
		_, err := out.Write(append(line, '\n'))
		started = true
		return err
	})
	if err != nil && started {
		panic(http.ErrAbortHandler) // A broken connection is the only way left to say that the export is not whole.
	}
	return err
}

// importRecords takes the whole body first, so that a slow sender holds up no writer.
func (a *Admin) importRecords(w http.ResponseWriter, r *http.Request) error {
	spool, err := os.CreateTemp(a.Workspace.DataDir, "import-")
	if err != nil {
		return err
	}
	defer spool.Close()
	if err := os.Remove(spool.Name()); err != nil {
		return err
	}
	size, err := io.Copy(spool, paced{w: w, r: http.MaxBytesReader(w, r.Body, maxImportBytes), patience: transferTimeout})
	if err != nil {
		return plugin.Errorf(plugin.CodeBadRequest, "the body did not arrive whole, or is over 4 GiB: %v. Nothing was imported", err)
	}
	_ = http.NewResponseController(w).SetReadDeadline(time.Time{})
	count, err := recordline.Import(r.Context(), a.store(), io.NewSectionReader(spool, 0, size), a.limits())
	if err != nil {
		return err
	}
	return writeJSON(w, http.StatusOK, map[string]int{"imported": count})
}
