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

// MaxLimit is the maximum number of records in a page.
const MaxLimit = 100

var fieldName = regexp.MustCompile(`^[A-Za-z0-9_.-]{1,64}$`)

// A Query asks for a page of records. A count uses the fields down to Pending.
type Query struct {
	Where  []byte // An object that records must contain; null or nil for all.
	Range  []byte // An object such as {"price":{"gte":5,"lt":10}}; null or nil for all.
	Prefix string // Of the ids.
	// Pending are a transaction's writes to the collection so far, oldest first. The query sees them as if they were stored.
	Pending []Record

	Sort  string // "field", "-field", or blank to sort by id.
	After string // The cursor of the previous page, or blank.
	Limit int    // From 1 to MaxLimit.
}

// A Page is one page of the records that match a query.
type Page struct {
	Records    []Record
	NextCursor string // Empty on the last page.
}

// A search is a validated query.
type search struct {
	collection Collection
	where      pattern
	bounds     []filter // The range and the prefix.
	// filters narrow the scan of an index. isExact says that whatever passes them matches.
	filters []filter
	isExact bool
	pending map[string]Record // By id.

	sort       string
	field      string // The field to sort by, or empty to sort by id.
	descending bool
	after      position
	limit      int
}

func newSearch(c Collection, query Query) (*search, error) {
	q := &search{collection: c, sort: strings.TrimSpace(query.Sort), limit: query.Limit}
	q.field, q.descending = strings.CutPrefix(q.sort, "-")
	ranges, err := rangeFilters(query.Range)
	switch {
	case err != nil:
		return nil, err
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
	q.bounds = append(ranges, prefixFilters(query.Prefix)...)
	q.filters, q.isExact = whereFilters(query.Where)
	q.filters = append(q.filters, q.bounds...)
	q.pending = latestByID(query.Pending)
	// No key is empty, so this position comes before every record, in either direction.
	q.after.rank = rankSortable
	if cursor := strings.TrimSpace(query.After); cursor != "" {
		q.after, err = decodeCursor(cursor, q.sort)
	}
	return q, err
}

// matches reports whether a record exists and meets all of the query's conditions.
func (q *search) matches(ctx context.Context, record Record) bool {
	for _, bound := range q.bounds {
		if !bound.passes(record) {
			return false
		}
	}
	return record.Version > 0 && q.where.matches(ctx, record.Data)
}

// Query returns a page of the records that match. It first builds the indexes that it can use.
func (s *Store) Query(ctx context.Context, c Collection, query Query) (Page, error) {
	q, err := newSearch(c, query)
	if err != nil {
		return Page{}, err
	}
	return withIndexes(ctx, s, q, (*search).page)
}

// QueryIn is [Store.Query] within the caller's transaction. It uses only the indexes that exist.
func QueryIn(ctx context.Context, tx database.Tx, c Collection, query Query) (Page, error) {
	q, err := newSearch(c, query)
	if err != nil {
		return Page{}, err
	}
	return within(ctx, tx, q, (*search).page)
}

// A reader answers a search from one snapshot, in which the given indexes are up to date.
type reader[T any] func(q *search, ctx context.Context, tx database.Tx, indexes indexSet) (T, error)

func withIndexes[T any](ctx context.Context, s *Store, q *search, read reader[T]) (answer T, err error) {
	// The list of indexes must come from the same snapshot as their entries, because one may be dropped at any time.
	var indexes indexSet
	prepared := false
	inSnapshot := func(tx database.Tx) (err error) {
		if indexes, err = loadIndexes(tx, q.collection); err != nil {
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
		answer, err = read(q, ctx, tx, indexes)
		return err
	}
	if err = s.db.Read(inSnapshot); errors.Is(err, errIndexesDue) {
		// Only once: a record that is marked from now on was written during this query.
		prepared, err = true, s.ensureIndexes(ctx, q)
		if err == nil && indexes.marked {
			err = s.reindexMarked(ctx, q.collection)
		}
		if err == nil {
			err = s.db.Read(inSnapshot)
		}
	}
	s.noteUses(ctx, q, indexes)
	return answer, err
}

func within[T any](ctx context.Context, tx database.Tx, q *search, read reader[T]) (answer T, err error) {
	indexes, err := loadIndexes(tx, q.collection)
	if err == nil {
		err = tx.FollowOrder()
	}
	if err == nil {
		err = checkMarks(tx, q.collection, indexes)
	}
	if errors.Is(err, errIndexesDue) {
		indexes, err = indexSet{}, nil
	}
	if err != nil {
		return answer, err
	}
	return read(q, ctx, tx, indexes)
}

var errIndexesDue = errors.New("the indexes need work")

// checkIndexes returns errIndexesDue if an index must be built, or if some records must be indexed again.
func (s *Store) checkIndexes(tx database.Tx, q *search, indexes indexSet) error {
	if work, err := s.nextTask(tx, q, indexes); err != nil || work != nil {
		return cmp.Or(err, errIndexesDue)
	}
	return checkMarks(tx, q.collection, indexes)
}

func checkMarks(tx database.Tx, c Collection, indexes indexSet) error {
	if !indexes.marked {
		return nil
	}
	if marked, err := markedRecords(tx, c); err != nil || len(marked) > 0 {
		return cmp.Or(err, errIndexesDue)
	}
	return nil
}

// dropUnindexed leaves the query with the filters whose indexes are ready.
func (q *search) dropUnindexed(indexes indexSet) {
	all := len(q.filters)
	q.filters = slices.DeleteFunc(q.filters, func(f filter) bool { return !f.isPrefix() && !indexes.isReady(f.index) })
	q.isExact = q.isExact && len(q.filters) == all
}
