// Package records stores an app's JSON documents and answers queries on them.
// The packages beneath it store the rest of an app's data. Every JSON value
// that goes in or comes out is in the canonical form of package canon.
package records

import (
	"cmp"
	"context"
	"strings"
	"unicode/utf8"

	"github.com/tierhost/tierhost/records/canon"
	"github.com/tierhost/tierhost/records/database"
	"github.com/tierhost/tierhost/records/internal/usage"
)

const maxIDBytes = 200

// inCollection is the SQL condition for the rows of one collection. Collection.args supplies its parameters.
const inCollection = "app = $1 AND owner = $2 AND collection = $3"

// A Store holds the records of one app.
type Store struct{ db *database.DB }

// NewStore returns the store in db.
func NewStore(db *database.DB) *Store { return &Store{db} }

// A Collection names a set of records.
type Collection struct {
	Owner string // The member whose pool contains the collection, or "" for the global pool.
	Name  string
}

func (c Collection) args(more ...any) []any { return append([]any{c.Owner, c.Name}, more...) }

// A Record is a document and its version. A record that does not exist has version 0 and no data.
type Record struct {
	ID      string
	Version int64
	Data    []byte
}

// Limits bound a write.
type Limits struct {
	DocumentBytes int64
	QuotaBytes    int64 // The quota for the owner's whole pool.
}

func cleanID(id string) (string, error) {
	id = strings.TrimSpace(id)
	if id == "" || len(id) > maxIDBytes || !utf8.ValidString(id) {
		return "", Refuse(Invalid, "an id is 1 to %d bytes of UTF-8, and this one has %d", maxIDBytes, len(id))
	}
	return id, nil
}

// Get returns one record.
func (s *Store) Get(c Collection, id string) (Record, error) {
	id, err := cleanID(id)
	if err != nil {
		return Record{}, err
	}
	return get(s.db.Direct(), c, id)
}

func get(tx database.Tx, c Collection, id string) (Record, error) {
	record := Record{ID: id}
	_, err := tx.Get("SELECT version, data FROM records WHERE "+inCollection+" AND id = $4",
		c.args([]byte(id)), &record.Version, &record.Data)
	return record, err
}

// Put stores a record and returns its new version. If ifVersion is not nil, the record must currently have that version.
func (s *Store) Put(
	ctx context.Context, c Collection, id string, data []byte, ifVersion *int64, limits Limits,
) (version int64, err error) {
	if id, err = checkPut(id, data, limits); err != nil {
		return 0, err
	}
	err = s.db.WriteIn(ctx, database.Pool(c.Owner), func(tx database.Tx) (err error) {
		version, err = write(tx, c, Record{ID: id, Data: data}, ifVersion, limits)
		return err
	})
	return version, err
}

// checkPut validates a record, and returns its id in the form in which it is stored.
func checkPut(id string, data []byte, limits Limits) (string, error) {
	id, err := cleanID(id)
	switch {
	case err != nil:
	case canon.IsNull(data):
		err = Refuse(Invalid, "a record's data cannot be null; delete the record instead")
	case !canon.Storable(data):
		err = Refuse(Invalid, `a record's data cannot hold \u0000 or a lone surrogate; store such text as base64`)
	case int64(len(data)) > limits.DocumentBytes:
		err = Refuse(TooLarge,
			"the record is %d bytes and limits.record_doc_bytes is %d; split it up", len(data), limits.DocumentBytes)
	}
	return id, err
}

// write stores a record and returns its version: record.Version if that is set, and otherwise the next one.
func write(tx database.Tx, c Collection, record Record, ifVersion *int64, limits Limits) (int64, error) {
	oldVersion, oldSize, err := checkVersion(tx, c, record.ID, ifVersion)
	if err != nil {
		return 0, err
	}
	version := cmp.Or(record.Version, oldVersion+1)
	size := int64(len(record.Data))
	if err := addUsage(tx, c, size-oldSize, limits.QuotaBytes); err != nil {
		return 0, err
	}
	if err := tx.Exec(`
		INSERT INTO records (app, owner, collection, id, version, size, data) VALUES ($1, $2, $3, $4, $5, $6, $7)
		ON CONFLICT (app, owner, collection, id) DO UPDATE SET version = excluded.version, size = excluded.size, data = excluded.data`,
		c.args([]byte(record.ID), version, size, string(record.Data))...); err != nil {
		return 0, err
	}
	return version, reindex(tx, c, record.ID, record.Data)
}

// Delete removes a record, and reports whether there was one. ifVersion is as for [Store.Put].
func (s *Store) Delete(ctx context.Context, c Collection, id string, ifVersion *int64) (deleted bool, err error) {
	if id, err = cleanID(id); err != nil {
		return false, err
	}
	err = s.db.WriteIn(ctx, database.Pool(c.Owner), func(tx database.Tx) error {
		version, size, err := checkVersion(tx, c, id, ifVersion)
		deleted = version > 0
		if err != nil || !deleted {
			return err
		}
		for _, table := range []string{"records", "record_fields"} {
			if err := tx.Exec("DELETE FROM "+table+" WHERE "+inCollection+" AND id = $4", c.args([]byte(id))...); err != nil {
				return err
			}
		}
		return addUsage(tx, c, -size, 0)
	})
	return deleted && err == nil, err
}

// checkVersion returns a record's current version and size. It fails if wanted is not nil and differs from that
// version.
func checkVersion(tx database.Tx, c Collection, id string, wanted *int64) (version, size int64, err error) {
	_, err = tx.Get("SELECT version, size FROM records WHERE "+inCollection+" AND id = $4",
		c.args([]byte(id)), &version, &size)
	if err == nil && wanted != nil && *wanted != version {
		err = Refuse(VersionConflict,
			"record %q is at version %d, not %d; get it again and retry", id, version, *wanted)
		if *wanted == 0 {
			err = Refuse(VersionConflict,
				"record %q exists already, at version %d, and version 0 asks that it does not", id, version)
		}
	}
	return version, size, err
}

// addUsage adds growth to the pool's usage and enforces the quota. Only growth is refused, so that a pool that is
// already over its quota can still shrink.
func addUsage(tx database.Tx, c Collection, growth, quota int64) error {
	if growth == 0 {
		return nil
	}
	total, err := usage.Add(tx, c.Owner, usage.Records, growth)
	if err == nil && growth > 0 && total > quota {
		return Refuse(OverQuota,
			"the write would bring this scope to %d bytes and its quota is %d; delete records, or raise it under [limits]",
			total, quota)
	}
	return err
}
