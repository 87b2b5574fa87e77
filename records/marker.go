package records

import (
	"context"

	"github.com/tierhost/tierhost/records/database"
)

// During an upgrade, hosts of schema version 3 write to the same database, and know nothing of record_indexes.
// But they give every record that they write a row in record_fields for each field in indexed_fields.
// So a row for the markerField, which no query can name, shows a record that must be indexed again.
const markerField = "*"

const markedBatch = 100

func markedRecords(tx database.Tx, c Collection) (marked []position, err error) {
	var at position
	var key, id []byte
	err = tx.Each("SELECT rank, sort_key, id FROM record_fields WHERE "+inCollection+
		" AND field = $4 ORDER BY rank, sort_key, id LIMIT $5",
		c.args(markerField, markedBatch), []any{&at.rank, &key, &id}, func() error {
			at.key, at.id = string(key), string(id)
			marked = append(marked, at)
			return nil
		})
	return marked, err
}

// reindexMarked brings the indexes up to date with the records that are marked, and removes the marks.
func (s *Store) reindexMarked(ctx context.Context, c Collection) (err error) {
	for more := true; more && err == nil; {
		err = s.db.WriteIn(ctx, database.Pool(c.Owner), func(tx database.Tx) (err error) {
			more, err = reindexSomeMarked(tx, c)
			return err
		})
	}
	return err
}

func reindexSomeMarked(tx database.Tx, c Collection) (more bool, err error) {
	if err := tx.FollowOrder(); err != nil {
		return false, err
	}
	marked, err := markedRecords(tx, c)
	if err != nil {
		return false, err
	}
	for _, at := range marked {
		if err := deleteSlot(tx, c, markerField, at); err != nil {
			return false, err
		}
	}
	found, err := load(tx, c, idsOf(marked), true)
	if err != nil {
		return false, err
	}
	var changes []change
	for _, row := range found {
		changes = append(changes, change{Record: row.Record})
	}
	indexes, err := loadIndexes(tx, c)
	if err != nil {
		return false, err
	}
	return len(marked) == markedBatch, updateIndexes(tx, c, indexes.all, changes)
}
