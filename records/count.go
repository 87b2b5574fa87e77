package records

import (
	"context"
	"maps"
	"math"
	"slices"

	"github.com/tierhost/tierhost/records/database"
)

// Count returns the number of records that match. It first builds the indexes that it can use.
func (s *Store) Count(ctx context.Context, c Collection, query Query) (int64, error) {
	q, err := newCount(c, query)
	if err != nil {
		return 0, err
	}
	return withIndexes(ctx, s, q, (*search).count)
}

// CountIn is [Store.Count] within the caller's transaction. It uses only the indexes that exist.
func CountIn(ctx context.Context, tx database.Tx, c Collection, query Query) (int64, error) {
	q, err := newCount(c, query)
	if err != nil {
		return 0, err
	}
	return within(ctx, tx, q, (*search).count)
}

func newCount(c Collection, query Query) (*search, error) {
	query.Sort, query.After, query.Limit = "", "", MaxLimit
	return newSearch(c, query)
}

func (q *search) count(ctx context.Context, tx database.Tx, indexes indexSet) (count int64, err error) {
	if q.dropUnindexed(indexes); q.isExact {
		return q.countEntries(ctx, tx.WithContext(ctx))
	}
	if i := slices.IndexFunc(q.filters, filter.isRange); i >= 0 {
		q.field = q.filters[i].field // In that order, only the range is read.
	}
	find, err := q.newFinder(ctx, tx, indexes)
	if err != nil {
		return 0, err
	}
	err = q.eachMatch(ctx, tx, find, q.after, func(Record) bool {
		count++
		return true
	})
	return count, err
}

// countEntries counts in the indexes, and loads only the records that a pending write replaces.
func (q *search) countEntries(ctx context.Context, tx database.Tx) (count int64, err error) {
	if len(q.filters) > 1 {
		if _, err := q.narrowestFilterFirst(tx); err != nil {
			return 0, err
		}
	}
	s := fromID(q.collection, firstID)
	if len(q.filters) > 0 {
		s = q.filters[0].matches(q.collection, firstID).passing(q.filters[1:]).existing()
	}
	if count, err = s.count(tx, math.MaxInt); err != nil {
		return 0, err
	}
	replaced, err := load(tx, q.collection, slices.Collect(maps.Keys(q.pending)), true)
	for id, record := range q.pending {
		if q.matches(ctx, replaced[id].Record) {
			count--
		}
		if q.matches(ctx, record) {
			count++
		}
	}
	return count, err
}
