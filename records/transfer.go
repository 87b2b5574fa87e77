package records

import (
	"cmp"
	"context"

	"github.com/tierhost/tierhost/records/database"
)

// A Count is a collection that holds records, and how many.
type Count struct {
	Collection
	Records int64
}

// Collections lists up to limit of those that hold records: the global ones, and then each member's.
func (s *Store) Collections(limit int) (counts []Count, err error) {
	var row Count
	err = s.db.Direct().Each("SELECT owner, collection, count(*) FROM records WHERE app = $1 GROUP BY owner, collection ORDER BY owner, collection LIMIT $2",
		[]any{limit}, []any{&row.Owner, &row.Name, &row.Records}, func() error {
			counts = append(counts, row)
			return nil
		})
	return counts, err
}

// Export gives each record of one snapshot, in order of owner, collection and id.
func (s *Store) Export(each func(Collection, Record) error) error {
	var c Collection
	var record Record
	var id []byte
	return s.db.Direct().WithoutTimeout().Each("SELECT owner, collection, id, version, data FROM records WHERE app = $1 ORDER BY owner, collection, id",
		nil, []any{&c.Owner, &c.Name, &id, &record.Version, &record.Data}, func() error {
			record.ID = string(id)
			return each(c, record)
		})
}

// A Restore stores a record with its version, or with version 0 as a put would.
type Restore func(Collection, Record, Limits) error

// Import keeps all that fill restores, or if that fails, nothing.
func (s *Store) Import(ctx context.Context, fill func(Restore) error) error {
	return s.db.WriteIn(ctx, database.AllPools, func(tx database.Tx) error {
		return fill(func(c Collection, record Record, limits Limits) (err error) {
			if record.ID, err = checkPut(record.ID, record.Data, limits); err == nil {
				_, err = write(tx, c, record, nil, limits)
			}
			return cmp.Or(err, context.Cause(ctx))
		})
	})
}
