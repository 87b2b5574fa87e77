package records

import (
	"cmp"
	"context"
	"errors"
	"regexp"
	"slices"
	"strings"

	"github.com/tierhost/tierhost/records/canon"
	"github.com/tierhost/tierhost/records/database"
)

const (
	// MaxLimit is the maximum number of records in a page.
	MaxLimit     = 100
	maxPageBytes = 4 << 20
	// These many fields of Where are looked up in indexes, each with at most maxFilterTerms terms.
	maxFilterFields = 4
	maxFilterTerms  = 4
	// loadBatch is how many candidates are loaded at once.
	loadBatch = 32
)

var fieldName = regexp.MustCompile(`^[A-Za-z0-9_.-]{1,64}$`)

// A Query asks for a page of records.
type Query struct {
	Where []byte // An object that records must contain; null or nil for all.
	Sort  string // "field", "-field", or blank to sort by id.
	After string // The cursor of the previous page, or blank.
	Limit int    // From 1 to MaxLimit.
}

// A Page is one page of the records that match a query.
type Page struct {
	Records    []Record
	NextCursor string // Empty on the last page.
}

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

// A filter requires a field's value to be in a slot or to have a term, whichever its index holds.
// Every match passes it, so it can narrow an index scan.
type filter struct {
	index
	slot
	term int64
}

func filtersFor(field string, value []byte) (filters []filter) {
	terms := termsOf(value)
	if len(terms) == 0 {
		return []filter{{index: index{field, byOrder}, slot: slotOf(value)}}
	}
	for _, term := range terms[:min(len(terms), maxFilterTerms)] {
		filters = append(filters, filter{index: index{field, byTerms}, term: term})
	}
	return filters
}

// A search is a validated query.
type search struct {
	collection Collection
	where      pattern
	filters    []filter
	sort       string
	field      string // The field to sort by, or empty to sort by id.
	descending bool
	after      position
	limit      int
}

// A finder returns, in order, the next batch of candidate positions after the given one. The caller still has to
// check each record against the query. Given an unsortable position, it returns only unsortable ones.
type finder func(after position) ([]position, error)

// Query returns a page of the records that match.
func (s *Store) Query(ctx context.Context, c Collection, query Query) (page Page, err error) {
	q, err := newSearch(c, query)
	if err != nil {
		return page, err
	}
	// The list of indexes must come from the same snapshot as their entries, because one may be dropped at any time.
	var indexes indexSet
	prepared := false
	read := func(tx database.Tx) (err error) {
		if indexes, err = loadIndexes(tx, c); err != nil {
			return err
		}
		if err := tx.FollowOrder(); err != nil {
			return err
		}
		if !prepared {
			if err := s.checkIndexes(tx, q, indexes); err != nil {
				return err
			}
		}
		page, err = q.read(ctx, tx, indexes)
		return err
	}
	if err = s.db.Read(read); errors.Is(err, errIndexesDue) {
		// Only once: a record that is marked from now on was written during this query.
		prepared, err = true, s.ensureIndexes(ctx, q)
		if err == nil && indexes.marked {
			err = s.reindexMarked(ctx, c)
		}
		if err == nil {
			err = s.db.Read(read)
		}
	}
	s.noteUses(ctx, q, indexes)
	return page, err
}

var errIndexesDue = errors.New("the indexes need work")

// checkIndexes returns errIndexesDue if an index must be built, or if some records must be indexed again.
func (s *Store) checkIndexes(tx database.Tx, q *search, indexes indexSet) error {
	if work, err := s.nextTask(tx, q, indexes); err != nil || work != nil {
		return cmp.Or(err, errIndexesDue)
	}
	if indexes.marked {
		if marked, err := markedRecords(tx, q.collection); err != nil || len(marked) > 0 {
			return cmp.Or(err, errIndexesDue)
		}
	}
	return nil
}

func (q *search) read(ctx context.Context, tx database.Tx, indexes indexSet) (Page, error) {
	if q.field != "" && !indexes.isReady(index{q.field, byOrder}) {
		return q.page(ctx, tx, q.scanFinder(ctx, tx.WithContext(ctx)))
	}
	q.filters = slices.DeleteFunc(q.filters, func(f filter) bool { return !indexes.isReady(f.index) })
	find, err := q.indexFinder(tx.WithContext(ctx))
	if err != nil {
		return Page{}, err
	}
	return q.page(ctx, tx, find)
}

func newSearch(c Collection, query Query) (*search, error) {
	q := &search{collection: c, sort: strings.TrimSpace(query.Sort), limit: query.Limit}
	q.field, q.descending = strings.CutPrefix(q.sort, "-")
	switch {
	case !canon.IsNull(query.Where) && canon.KindOf(query.Where) != canon.KindObject:
		return nil, Refuse(Invalid, "where must be an object")
	case !canon.Storable(query.Where):
		return nil, Refuse(Invalid, `where cannot hold \u0000 or a lone surrogate, as no record does`)
	case q.sort != "" && !fieldName.MatchString(q.field):
		return nil, Refuse(Invalid,
			`sort %.70q is not "field" or "-field", with 1 to 64 letters, digits and _-. as the field`, q.sort)
	case q.limit < 1 || q.limit > MaxLimit:
		return nil, Refuse(Invalid, "limit must be a whole number from 1 to %d", MaxLimit)
	}
	if !canon.IsNull(query.Where) {
		q.where = compilePattern(query.Where)
	}
	fields := 0
	for name, value := range canon.Members(query.Where) {
		if fields < maxFilterFields && fieldName.Match(name) {
			q.filters, fields = append(q.filters, filtersFor(string(name), value)...), fields+1
		}
	}
	// No key is empty, so this position comes before every record, in either direction.
	q.after.rank = rankSortable
	var err error
	if cursor := strings.TrimSpace(query.After); cursor != "" {
		q.after, err = decodeCursor(cursor, q.sort)
	}
	return q, err
}

// compare orders two positions as the query does.
func (q *search) compare(a, b position) int {
	byKey := strings.Compare(a.key, b.key)
	if q.descending && a.key != "" && b.key != "" {
		byKey = -byKey
	}
	return cmp.Or(a.rank-b.rank, byKey, strings.Compare(a.id, b.id))
}

// follows reports whether a finder that is asked for the positions after one may return another.
func (q *search) follows(at, after position) bool {
	return (at.slot == unsortable) == (after.slot == unsortable) && q.compare(at, after) > 0
}

func (q *search) page(ctx context.Context, tx database.Tx, find finder) (page Page, err error) {
	if q.field != "" {
		var unsortableID string
		err := q.eachMatch(ctx, tx, find, position{slot: unsortable}, func(record Record) bool {
			unsortableID = record.ID
			return false
		})
		if err == nil && unsortableID != "" {
			err = Refuse(Invalid, "cannot sort by %q: record %q holds an array, an object or over %d bytes there; "+
				"sort by another field, or filter it out",
				q.field, unsortableID, maxSortValueBytes)
		}
		if err != nil {
			return page, err
		}
	}

	size := 0
	err = q.eachMatch(ctx, tx, find, q.after, func(record Record) bool {
		size += len(record.Data)
		if n := len(page.Records); n == q.limit || n > 0 && size > maxPageBytes {
			page.NextCursor = q.cursorAfter(page.Records[n-1])
			return false
		}
		page.Records = append(page.Records, record)
		return true
	})
	return page, err
}

func (q *search) cursorAfter(record Record) string {
	var value []byte
	if q.field != "" {
		value = canon.Member(record.Data, q.field)
	}
	return encodeCursor(q.sort, value, record.ID)
}

// eachMatch loads the candidates a few at a time and calls yield for each match, until yield returns false.
func (q *search) eachMatch(
	ctx context.Context, tx database.Tx, find finder, after position, yield func(Record) bool,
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
				row, exists := found[after.id]
				matches := exists && q.where.matches(ctx, row.Data)
				if ctx.Err() != nil {
					return context.Cause(ctx)
				}
				if matches && !yield(row.Record) {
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
		var id, data []byte
		const query = "SELECT id, data FROM records WHERE " + inCollection
		err = tx.Each(query, q.collection.args(), []any{&id, &data}, func() error {
			at := position{slotOf(canon.Member(data, q.field)), string(id)}
			if q.follows(at, after) && q.where.matches(ctx, data) {
				i, _ := slices.BinarySearchFunc(best, at, q.compare)
				best = slices.Insert(best, i, at)
				best = best[:min(len(best), q.batchSize())]
			}
			return context.Cause(ctx)
		})
		return best, err
	}
}
