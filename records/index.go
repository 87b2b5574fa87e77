package records

import (
	"context"
	"slices"

	"github.com/tierhost/tierhost/records/canon"
	"github.com/tierhost/tierhost/records/database"
)

const (
	// maxIndexedFields limits the indexes of a collection, because each one adds to the cost of a write. Filters have
	// a lower limit, to leave room for sort fields.
	maxIndexedFields       = 16
	maxIndexedFilterFields = 12

	backfillBatch = 256
)

func indexedFields(tx database.Tx, c Collection) (fields []string, err error) {
	var field string
	err = tx.Each("SELECT field FROM indexed_fields WHERE "+inCollection, c.args(), []any{&field}, func() error {
		fields = append(fields, field)
		return nil
	})
	return fields, err
}

func reindex(tx database.Tx, c Collection, id string, data []byte) error {
	fields, err := indexedFields(tx, c)
	if err != nil {
		return err
	}
	for _, field := range fields {
		if err := putField(tx, c, field, position{slotOf(canon.Member(data, field)), id}); err != nil {
			return err
		}
	}
	return nil
}

func putField(tx database.Tx, c Collection, field string, at position) error {
	return tx.Exec(`
		INSERT INTO record_fields (app, owner, collection, id, field, rank, sort_key) VALUES ($1, $2, $3, $4, $5, $6, $7)
		ON CONFLICT (app, owner, collection, id, field) DO UPDATE SET rank = excluded.rank, sort_key = excluded.sort_key
		WHERE record_fields.rank <> excluded.rank OR record_fields.sort_key <> excluded.sort_key`,
		c.args([]byte(at.id), field, at.rank, []byte(at.key))...)
}

// ensureIndexes creates the indexes that a query can use, up to the limits above, and returns all of the collection's
// indexed fields. Once started, it continues even if ctx is done. Otherwise a collection too large to index within
// one call would never be indexed.
func (s *Store) ensureIndexes(
	ctx context.Context, c Collection, sortField string, filters []filter,
) ([]string, error) {
	missing := func(have []string) (fields []string) {
		add := func(field string, limit int) {
			known := slices.Contains(have, field) || slices.Contains(fields, field)
			if field != "" && !known && len(have)+len(fields) < limit {
				fields = append(fields, field)
			}
		}
		add(sortField, maxIndexedFields)
		for _, f := range filters {
			add(f.field, maxIndexedFilterFields)
		}
		return fields
	}
	have, err := indexedFields(s.db.Direct(), c)
	if err != nil || len(missing(have)) == 0 {
		return have, err
	}
	err = s.db.WriteIn(ctx, database.Pool(c.Owner), func(tx database.Tx) (err error) {
		if have, err = indexedFields(tx, c); err != nil {
			return err
		}
		for _, field := range missing(have) {
			if err := backfill(tx, c, field); err != nil {
				return err
			}
			have = append(have, field)
		}
		return nil
	})
	return have, err
}

func backfill(tx database.Tx, c Collection, field string) error {
	for from := "\x00"; ; {
		var batch []position
		var id, data []byte
		err := tx.Each("SELECT id, data FROM records WHERE "+inCollection+" AND id >= $4 ORDER BY id LIMIT $5",
			c.args([]byte(from), backfillBatch), []any{&id, &data}, func() error {
				batch = append(batch, position{slotOf(canon.Member(data, field)), string(id)})
				return nil
			})
		if err != nil {
			return err
		}
		if len(batch) == 0 {
			return tx.Exec("INSERT INTO indexed_fields (app, owner, collection, field) VALUES ($1, $2, $3, $4)",
				c.args(field)...)
		}
		for _, at := range batch {
			if err := putField(tx, c, field, at); err != nil {
				return err
			}
		}
		from = successor(batch[len(batch)-1].id)
	}
}

// successor returns the first id in byte order that comes after id.
func successor(id string) string { return id + "\x00" }
