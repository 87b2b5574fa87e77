// Package records stores an app's JSON documents and answers queries on them.
// The packages beneath it store the rest of an app's data. Every JSON value
// that goes in or comes out is in the canonical form of package canon.
package records

import (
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
func (s *Store) Get(c Collection, id string) (Record, error) { return GetIn(s.db.Direct(), c, id) }

// GetIn is [Store.Get] within the caller's transaction.
func GetIn(tx database.Tx, c Collection, id string) (Record, error) {
	id, err := cleanID(id)
	if err != nil {
		return Record{}, err
	}
	record := Record{ID: id}
	_, err = tx.Get("SELECT version, data FROM records WHERE "+inCollection+" AND id = $4",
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
	err = s.db.WriteIn(ctx, database.Pool(c.Owner), func(tx database.Tx) error {
		indexes, err := loadIndexes(tx, c)
		if err != nil {
			return err
		}
		old, err := loadIfVersion(tx, c, id, ifVersion, indexes.hasTerms())
		if err != nil {
			return err
		}
		if err := addUsage(tx, c, int64(len(data))-old.size, limits.QuotaBytes); err != nil {
			return err
		}
		version = old.Version + 1
		return store(tx, c, indexes, []change{{Record{id, version, data}, old.Data}})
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

// Delete removes a record, and reports whether there was one. ifVersion is as for [Store.Put].
func (s *Store) Delete(ctx context.Context, c Collection, id string, ifVersion *int64) (deleted bool, err error) {
	if id, err = cleanID(id); err != nil {
		return false, err
	}
	err = s.db.WriteIn(ctx, database.Pool(c.Owner), func(tx database.Tx) error {
		old, err := loadIfVersion(tx, c, id, ifVersion, true)
		deleted = old.Version > 0
		if err != nil || !deleted {
			return err
		}
		if err := remove(tx, c, old.Record); err != nil {
			return err
		}
		return addUsage(tx, c, -old.size, 0)
	})
	return deleted && err == nil, err
}

// loadIfVersion returns what is stored of a record. It fails if wanted is not nil and differs from its version.
func loadIfVersion(tx database.Tx, c Collection, id string, wanted *int64, withData bool) (stored, error) {
	found, err := load(tx, c, []string{id}, withData)
	if err != nil {
		return stored{}, err
	}
	return found[id], checkVersion(id, found[id].Version, wanted)
}

func checkVersion(id string, version int64, wanted *int64) error {
	switch {
	case wanted == nil || *wanted == version:
		return nil
	case *wanted == 0:
		return Refuse(VersionConflict,
			"record %q exists already, at version %d, and version 0 asks that it does not", id, version)
	}
	return Refuse(VersionConflict, "record %q is at version %d, not %d; get it again and retry", id, version, *wanted)
}

// addUsage adds growth to the pool's usage and enforces the quota.
func addUsage(tx database.Tx, c Collection, growth, quota int64) error {
	if growth == 0 {
		return nil
	}
	total, err := usage.Add(tx, c.Owner, usage.Records, growth)
	if err != nil {
		return err
	}
	return checkQuota(total, growth, quota)
}

// checkQuota refuses only growth, so that a pool that is already over its quota can still shrink.
func checkQuota(total, growth, quota int64) error {
	if growth > 0 && total > quota {
		return Refuse(OverQuota,
			"the write would bring this scope to %d bytes and its quota is %d; delete records, or raise it under [limits]",
			total, quota)
	}
	return nil
}
