package records

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/tierhost/tierhost/records/canon"
	"github.com/tierhost/tierhost/records/database"
)

const (
	maxPageBytes = 4 << 20
	// loadBatch is how many candidates are loaded at once.
	loadBatch = 32
)

// A position is a record's place in the order of a query.
type position struct {
	slot
	id string
}

func idsOf(positions []position) []string {
	ids := make([]string, len(positions))
	for i, at := range positions {
		ids[i] = at.id
	}
	return ids
}

func (q *search) positionOf(record Record) position {
	return position{slotOf(q.sortValue(record)), record.ID}
}

func (q *search) sortValue(record Record) []byte {
	if q.field == "" {
		return nil
	}
	return canon.Member(record.Data, q.field)
}

// compare orders two positions as the query does.
func (q *search) compare(a, b position) int {
	if q.field == "" {
		return strings.Compare(a.id, b.id)
	}
	byKey := strings.Compare(a.key, b.key)
	if q.descending && a.key != "" && b.key != "" {
		byKey = -byKey
	}
	return cmp.Or(a.rank-b.rank, byKey, strings.Compare(a.id, b.id))
}

// follows reports whether a finder that is asked for the positions after one may return another.
func (q *search) follows(at, after position) bool {
	return (q.field == "" || (at.slot == unsortable) == (after.slot == unsortable)) && q.compare(at, after) > 0
}

// A finder returns, in order, the next batch of candidate positions after the given one. The caller still has to
// check each record against the query. Given an unsortable position, it returns only unsortable ones.
type finder func(after position) ([]position, error)

func (q *search) newFinder(ctx context.Context, tx database.Tx, indexes indexSet) (finder, error) {
	if q.field != "" && !indexes.isReady(index{q.field, byOrder}) {
		return q.scanFinder(ctx, tx.WithContext(ctx)), nil
	}
	q.dropUnindexed(indexes)
	return q.indexFinder(tx.WithContext(ctx))
}

func (q *search) page(ctx context.Context, tx database.Tx, indexes indexSet) (page Page, err error) {
	find, err := q.newFinder(ctx, tx, indexes)
	if err == nil && q.field != "" {
		err = q.checkSortable(ctx, tx, find)
	}
	if err != nil {
		return page, err
	}
	size := 0
	err = q.eachMatch(ctx, tx, find, q.after, func(record Record) bool {
		size += len(record.Data)
		if n := len(page.Records); n == q.limit || n > 0 && size > maxPageBytes {
			last := page.Records[n-1]
			page.NextCursor = encodeCursor(q.sort, q.sortValue(last), last.ID)
			return false
		}
		page.Records = append(page.Records, record)
		return true
	})
	return page, err
}

func (q *search) checkSortable(ctx context.Context, tx database.Tx, find finder) error {
	var unsortableID string
	err := q.eachMatch(ctx, tx, find, position{slot: unsortable}, func(record Record) bool {
		unsortableID = record.ID
		return false
	})
	if err != nil || unsortableID == "" {
		return err
	}
	return Refuse(Invalid, "cannot sort by %q: record %q holds an array, an object or over %d bytes there; "+
		"sort by another field, or filter it out", q.field, unsortableID, maxSortValueBytes)
}

// eachMatch calls yield for each match after a position, in order, until yield returns false.
// It merges the pending records into the stored ones.
func (q *search) eachMatch(
	ctx context.Context, tx database.Tx, find finder, after position, yield func(Record) bool,
) error {
	var pending []position
	for _, record := range q.pending {
		if at := q.positionOf(record); q.follows(at, after) && q.matches(ctx, record) {
			pending = append(pending, at)
		}
	}
	slices.SortFunc(pending, q.compare)
	wantsMore := true
	err := q.eachStoredMatch(ctx, tx, find, after, func(at position, record Record) bool {
		for ; wantsMore && len(pending) > 0 && q.compare(pending[0], at) < 0; pending = pending[1:] {
			wantsMore = yield(q.pending[pending[0].id])
		}
		if _, isReplaced := q.pending[at.id]; wantsMore && !isReplaced {
			wantsMore = yield(record)
		}
		return wantsMore
	})
	for ; err == nil && wantsMore && len(pending) > 0; pending = pending[1:] {
		wantsMore = yield(q.pending[pending[0].id])
	}
	return err
}

// eachStoredMatch loads the candidates a few at a time and calls yield for each match, until yield returns false.
func (q *search) eachStoredMatch(
	ctx context.Context, tx database.Tx, find finder, after position, yield func(position, Record) bool,
) error {
	for {
		candidates, err := find(after)
		if err != nil {
			return err
		}
		for some := range slices.Chunk(candidates, min(q.limit+1, loadBatch)) {
			found, err := load(tx, q.collection, idsOf(some), true)
			if err != nil {
				return err
			}
			for _, after = range some {
				record := found[after.id].Record
				matches := q.matches(ctx, record)
				if ctx.Err() != nil {
					return context.Cause(ctx)
				}
				if matches && !yield(after, record) {
					return nil
				}
			}
		}
		if len(candidates) < q.batchSize() {
			return nil
		}
	}
}

// batchSize returns the number of positions in a finder's full batch. It exceeds the page size, so that the same
// batch shows whether there is a next page.
func (q *search) batchSize() int { return max(q.limit+1, 32) }

// scanFinder returns the finder for a sort field that has no index. It reads every record, but keeps only one batch
// of positions in memory.
func (q *search) scanFinder(ctx context.Context, tx database.Tx) finder {
	return func(after position) (best []position, err error) {
		var record Record
		var id []byte
		const query = "SELECT id, version, data FROM records WHERE " + inCollection
		err = tx.Each(query, q.collection.args(), []any{&id, &record.Version, &record.Data}, func() error {
			record.ID = string(id)
			if at := q.positionOf(record); q.follows(at, after) && q.matches(ctx, record) {
				i, _ := slices.BinarySearchFunc(best, at, q.compare)
				best = slices.Insert(best, i, at)
				best = best[:min(len(best), q.batchSize())]
			}
			return context.Cause(ctx)
		})
		return best, err
	}
}
