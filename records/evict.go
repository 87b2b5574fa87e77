package records

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/tierhost/tierhost/records/canon"
	"github.com/tierhost/tierhost/records/database"
)

// A collection that has no room for an index drops one that is unused. An index in use stays, or an app that needs
// more than there is room for would keep rebuilding them.
const (
	unusedAfter = 10 * time.Minute
	// noteUseEvery keeps most queries from writing, and noteUseTimeout keeps them from waiting for a long import.
	noteUseEvery   = time.Minute
	noteUseTimeout = 50 * time.Millisecond
	// dropBatch is how many entries one transaction deletes.
	dropBatch = 2048
)

// isCrowded reports whether an index could be refused for lack of room. Uses are noted only then.
func (s indexSet) isCrowded() bool { return len(s.all) >= maxIndexedFilterFields }

// loadUses returns when each index was last used, in Unix milliseconds. It includes dropped ones that still have entries.
func loadUses(tx database.Tx, c Collection) (map[index]int64, error) {
	uses := map[index]int64{}
	var in index
	var usedAt int64
	err := tx.Each("SELECT field, kind, used_at FROM index_uses WHERE "+inCollection,
		c.args(), []any{&in.field, &in.kind, &usedAt}, func() error {
			uses[in] = usedAt
			return nil
		})
	return uses, err
}

func saveUse(tx database.Tx, c Collection, in index) error {
	return tx.Exec(`INSERT INTO index_uses (app, owner, collection, field, kind, used_at) VALUES ($1, $2, $3, $4, $5, $6)
		ON CONFLICT (app, owner, collection, field, kind) DO UPDATE SET used_at = excluded.used_at`,
		append(in.args(c), tx.Now())...)
}

// noteUses records that a query has used its indexes. A failure is ignored, since the next query tries again.
func (s *Store) noteUses(ctx context.Context, q *search, set indexSet) {
	if !set.isCrowded() {
		return
	}
	uses, err := loadUses(s.db.Direct(), q.collection)
	due := slices.DeleteFunc(q.indexes(), func(in index) bool {
		return !slices.Contains(set.all, in) || uses[in] > s.db.Now().Add(-noteUseEvery).UnixMilli()
	})
	if err != nil || len(due) == 0 {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, noteUseTimeout)
	defer cancel()
	_ = s.db.WriteIn(ctx, database.Pool(q.collection.Owner), func(tx database.Tx) (err error) {
		for i := 0; i < len(due) && err == nil; i++ {
			err = saveUse(tx, q.collection, due[i])
		}
		return err
	})
}

// findUnused returns an index that may give way to the wanted one, or nil. That is one whose field no record has, as
// after a typing error, or else the one that has been unused the longest. The first kind does not give way to another
// typing error.
func findUnused(tx database.Tx, q *search, set indexSet, wanted index) (*index, error) {
	c, needed := q.collection, q.indexes()
	uses, err := loadUses(tx, c)
	if err != nil {
		return nil, err
	}
	others := slices.DeleteFunc(slices.Clone(set.all), func(in index) bool { return slices.Contains(needed, in) })
	slices.SortStableFunc(others, func(a, b index) int { return cmp.Compare(uses[a], uses[b]) })
	for _, in := range others {
		if !set.isReady(in) {
			continue // Its build may not have reached the records that have the field.
		}
		hasValues, err := in.hasEntries(tx, c, absent.rank)
		if err != nil {
			return nil, err
		}
		if hasValues {
			continue
		}
		if exists, err := fieldExists(tx, c, wanted); err != nil || exists {
			return &in, err
		}
		break
	}
	if oldest := others[0]; uses[oldest] < tx.Now()-unusedAfter.Milliseconds() {
		return &oldest, nil
	}
	return nil, nil
}

// fieldExists reports whether any of a collection's first records has a value for an index.
func fieldExists(tx database.Tx, c Collection, in index) (bool, error) {
	sample, _, err := readBatch(tx, c, in, firstID)
	return slices.ContainsFunc(sample, func(record change) bool {
		value := canon.Member(record.Data, in.field)
		if in.kind == byTerms {
			return len(termsOf(value)) > 0
		}
		return slotOf(value) != absent
	}), err
}

// entries returns the table that holds an index, and the columns that order it.
func (in index) entries() (table, columns string) {
	if in.kind == byTerms {
		return "record_terms", "term, id"
	}
	return "record_fields", "rank, sort_key, id"
}

// hasEntries reports whether an index has any term, or any slot whose rank is below the given one.
func (in index) hasEntries(tx database.Tx, c Collection, belowRank int) (bool, error) {
	table, columns := in.entries()
	condition, args := inCollection+" AND field = $4", c.args(in.field)
	if in.kind == byOrder {
		condition, args = condition+" AND rank < $5", append(args, belowRank)
	}
	return tx.Get("SELECT 1 FROM "+table+" WHERE "+condition+" ORDER BY "+columns+" LIMIT 1", args, new(int))
}

// replaceIndex drops one index and begins another. The build of the new one first deletes the entries of the old.
func (s *Store) replaceIndex(tx database.Tx, c Collection, set indexSet, old, wanted index) error {
	if err := tx.Exec("DELETE FROM record_indexes WHERE "+ofIndex, old.args(c)...); err != nil {
		return err
	}
	if old.kind == byOrder {
		if err := tx.Exec("DELETE FROM indexed_fields WHERE "+inCollection+" AND field = $4", c.args(old.field)...); err != nil {
			return err
		}
	}
	for _, in := range []index{old, wanted} {
		if err := saveUse(tx, c, in); err != nil {
			return err
		}
	}
	return s.saveProgress(tx, c, set, wanted, firstID)
}

// deleteSomeDropped deletes a batch of the entries of a dropped index, and reports whether there is such an index.
func deleteSomeDropped(tx database.Tx, c Collection, set indexSet) (found bool, err error) {
	uses, err := loadUses(tx, c)
	if err != nil {
		return false, err
	}
	for in := range uses {
		if slices.Contains(set.all, in) {
			continue
		}
		remains, err := in.hasEntries(tx, c, absent.rank+1)
		if err != nil {
			return true, err
		}
		if !remains {
			return true, tx.Exec("DELETE FROM index_uses WHERE "+ofIndex, in.args(c)...)
		}
		table, columns := in.entries()
		return true, tx.DeleteFirst(table, inCollection+" AND field = $4", columns, c.args(in.field), dropBatch)
	}
	return false, nil
}
