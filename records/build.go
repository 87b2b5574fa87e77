package records

import (
	"context"
	"errors"
	"slices"

	"github.com/tierhost/tierhost/records/canon"
	"github.com/tierhost/tierhost/records/database"
)

const (
	// maxIndexedFields limits the indexes of a collection, because each one adds to the cost of a write. Filters have
	// a lower limit, to leave room for sort fields.
	maxIndexedFields       = 16
	maxIndexedFilterFields = 12

	// One transaction of a build ends at the first of these, so that other writes never wait long.
	buildRecords = 512
	buildBytes   = 4 << 20
	buildTerms   = 2048

	// firstID comes before every id, and is not empty.
	firstID = "\x00"
)

// ensureIndexes builds the indexes that a query can use, up to the limits above, and returns the collection's.
// If ctx ends first, what it has built is kept, and the next query goes on from there.
func (s *Store) ensureIndexes(ctx context.Context, q *search) (indexSet, error) {
	set, err := loadIndexes(s.db.Direct(), q.collection)
	for err == nil && q.nextToBuild(set) != nil {
		err = s.db.WriteIn(ctx, database.Pool(q.collection.Owner), func(tx database.Tx) (err error) {
			if set, err = loadIndexes(tx, q.collection); err != nil {
				return err
			}
			if in := q.nextToBuild(set); in != nil {
				return s.buildSome(tx, q.collection, &set, *in)
			}
			return nil
		})
	}
	return set, err
}

// nextToBuild returns an index that the query wants, that is not ready, and that the collection has room for.
func (q *search) nextToBuild(set indexSet) *index {
	needsWork := func(in index, limit int) bool {
		return !set.isReady(in) && (slices.Contains(set.all, in) || len(set.all) < limit)
	}
	if in := (index{q.field, byOrder}); q.field != "" && needsWork(in, maxIndexedFields) {
		return &in
	}
	for _, f := range q.filters {
		if needsWork(f.index, maxIndexedFilterFields) {
			return &f.index
		}
	}
	return nil
}

// buildSome indexes the next batch of records, and notes the progress in the database and in set.
func (s *Store) buildSome(tx database.Tx, c Collection, set *indexSet, in index) error {
	if !slices.Contains(set.all, in) {
		set.all, set.unbuilt[in] = append(set.all, in), firstID
	}
	batch, nextID, err := readBatch(tx, c, in, set.unbuilt[in])
	if err != nil {
		return err
	}
	if err := updateIndexes(tx, c, []index{in}, batch); err != nil {
		return err
	}
	set.unbuilt[in] = nextID
	if in.kind == byOrder && nextID == "" {
		const query = "DELETE FROM record_indexes WHERE " + inCollection + " AND field = $4 AND kind = $5"
		if err := tx.Exec(query, c.args(in.field, in.kind)...); err != nil {
			return err
		}
		return addIndexedField(tx, c, in.field)
	}
	if s.db.Shared() && !set.marked {
		if err := addIndexedField(tx, c, markerField); err != nil {
			return err
		}
		set.marked = true
	}
	return tx.Exec(`INSERT INTO record_indexes (app, owner, collection, field, kind, next_id) VALUES ($1, $2, $3, $4, $5, $6)
		ON CONFLICT (app, owner, collection, field, kind) DO UPDATE SET next_id = excluded.next_id`,
		c.args(in.field, in.kind, append([]byte{}, nextID...))...)
}

func addIndexedField(tx database.Tx, c Collection, field string) error {
	return tx.Exec("INSERT INTO indexed_fields (app, owner, collection, field) VALUES ($1, $2, $3, $4)", c.args(field)...)
}

var errBatchFull = errors.New("the batch is full")

// readBatch returns the records from an id on that one transaction indexes, and the id after them, or "" at the end.
func readBatch(tx database.Tx, c Collection, in index, from string) (batch []change, nextID string, err error) {
	var id, data []byte
	var size, terms int
	err = tx.Each("SELECT id, data FROM records WHERE "+inCollection+" AND id >= $4 ORDER BY id LIMIT $5",
		c.args([]byte(from), buildRecords), []any{&id, &data}, func() error {
			batch, size = append(batch, change{Record: Record{ID: string(id), Data: data}}), size+len(data)
			if in.kind == byTerms {
				terms += len(termsOf(canon.Member(data, in.field)))
			}
			if len(batch) == buildRecords || size >= buildBytes || terms >= buildTerms {
				return errBatchFull
			}
			return nil
		})
	if errors.Is(err, errBatchFull) {
		return batch, successor(string(id)), nil
	}
	return batch, "", err
}

// successor returns the first id in byte order that comes after id.
func successor(id string) string { return id + "\x00" }
