package records

import (
	"fmt"
	"slices"

	"github.com/tierhost/tierhost/records/database"
)

// The plan of a query is made here, and not by the database. Each statement reads one range of one index, in the
// order of its ORDER BY, and tests the other filters with subqueries that name a whole key. So no statistics can
// make it slow.

// fewMatches is the number of matches below which it is faster to fetch and sort a filter's matches than to scan the
// sort field's index and test each entry.
const fewMatches = 1000

// A statement is SQL with its arguments. It selects the sort key and the id of entries, which it calls s.
type statement struct {
	args                []any
	table, where, order string
}

func (s *statement) arg(value any) string {
	s.args = append(s.args, value)
	return fmt.Sprintf("$%d", len(s.args)+1)
}

// fromID selects the records whose id is at least the given one.
func fromID(c Collection, id string) *statement {
	return &statement{args: c.args([]byte(id)), table: "records", where: "id >= $4", order: "id"}
}

// inSlot selects the entries of a field that are in a slot, from an id on. With sort_key equal to a value,
// PostgreSQL could take that order from the primary key, and would then read every other entry too.
func inSlot(c Collection, field string, at slot, fromID string) *statement {
	s := &statement{args: c.args(), table: "record_fields", order: "sort_key, id"}
	s.where = fmt.Sprintf("field = %s AND rank = %s AND (sort_key, id) >= (%s, %s) AND sort_key <= %[3]s",
		s.arg(field), s.arg(at.rank), s.arg([]byte(at.key)), s.arg([]byte(fromID)))
	return s
}

// inKeys selects the sortable entries of a field whose keys are in an interval.
func inKeys(c Collection, field string, keys interval) *statement {
	s := &statement{args: c.args(), table: "record_fields", order: "sort_key, id"}
	s.where = fmt.Sprintf("field = %s AND rank = %s AND %s", s.arg(field), s.arg(rankSortable), s.between("sort_key", keys))
	return s
}

func (s *statement) between(column string, keys interval) string {
	return fmt.Sprintf("%s >= %s AND %[1]s < %[3]s", column, s.arg([]byte(keys.from)), s.arg([]byte(keys.to)))
}

// beyondSlot selects the entries of the sort field that come after a key, or all of them if that is empty.
func (q *search) beyondSlot(key string, keys interval) *statement {
	switch {
	case key == "":
	case q.descending:
		keys.to = min(keys.to, key)
	default:
		keys.from = max(keys.from, successor(key))
	}
	s := inKeys(q.collection, q.field, keys)
	if q.descending {
		s.order = "sort_key DESC, id"
	}
	return s
}

// matches selects the entries that pass a filter, in order of id from the given one on.
// A range is the exception: it has all its entries, in order of key.
func (f filter) matches(c Collection, from string) *statement {
	switch {
	case f.isPrefix():
		s := fromID(c, max(from, f.keys.from))
		s.where += " AND id < " + s.arg([]byte(f.keys.to))
		return s
	case f.isRange():
		return inKeys(c, f.field, f.keys)
	case f.kind == byOrder:
		return inSlot(c, f.field, f.slot, from)
	}
	s := &statement{args: c.args(), table: "record_terms", order: "id"}
	s.where = fmt.Sprintf("field = %s AND term = %s AND id >= %s", s.arg(f.field), s.arg(f.term), s.arg([]byte(from)))
	return s
}

// passing narrows the statement to the entries whose records pass the filters.
func (s *statement) passing(filters []filter) *statement {
	for _, f := range filters {
		table, entry := "record_fields", ""
		switch {
		case f.isPrefix():
			s.where += " AND " + unindexed(s.between("id", f.keys))
			continue
		case f.isRange():
			slot := slotOfRecord("1", "s.id", s.arg(f.field), " AND "+unindexed(s.between("sort_key", f.keys)))
			s.where += " AND (" + slot + ") = 1"
			continue
		case f.kind == byOrder:
			entry = fmt.Sprintf("rank = %s AND sort_key = %s", s.arg(f.rank), s.arg([]byte(f.key)))
		default:
			table, entry = "record_terms", "term = "+s.arg(f.term)
		}
		// EXISTS would be turned into a join, whose order the database chooses.
		s.where += fmt.Sprintf(" AND (SELECT 1 FROM %s WHERE %s AND field = %s AND %s AND id = s.id) = 1",
			table, inCollection, s.arg(f.field), entry)
	}
	return s
}

// unindexed keeps the database from choosing an index for a condition.
func unindexed(condition string) string { return "CASE WHEN " + condition + " THEN 1 END = 1" }

// existing narrows the statement to the entries whose records exist. An earlier release may have left others behind.
func (s *statement) existing() *statement {
	if s.table != "records" {
		s.where += " AND (SELECT 1 FROM records WHERE " + inCollection + " AND id = s.id) = 1"
	}
	return s
}

// count counts the statement's entries, up to a limit.
func (s *statement) count(tx database.Tx, limit int) (count int64, err error) {
	query := "SELECT count(*) FROM (" + s.sql("1", limit) + ") AS matches"
	_, err = tx.Get(query, s.args, &count)
	return count, err
}

func (s *statement) sql(columns string, limit int) string {
	return fmt.Sprintf("SELECT %s FROM %s AS s WHERE %s AND %s ORDER BY %s LIMIT %s",
		columns, s.table, inCollection, s.where, s.order, s.arg(limit))
}

// appendTo adds the statement's first entries to found, until that has limit positions.
func (s *statement) appendTo(tx database.Tx, found []position, limit int) ([]position, error) {
	if len(found) == limit {
		return found, nil
	}
	var at position
	var key, id []byte
	columns, dest := "id", []any{&id}
	if s.table == "record_fields" {
		columns, dest = "id, rank, sort_key", append(dest, &at.rank, &key)
	}
	query := s.sql(columns, limit-len(found))
	err := tx.Each(query, s.args, dest, func() error {
		at.key, at.id = string(key), string(id)
		found = append(found, at)
		return nil
	})
	return found, err
}

// indexFinder returns a finder that uses only indexes, without loading any record.
func (q *search) indexFinder(tx database.Tx) (finder, error) {
	if _, isBounded := q.sortKeys(); isBounded {
		q.filters = slices.DeleteFunc(q.filters, filter.isRange) // The scan of the sort field applies it.
	}
	// In order of id, any filter but a range can be scanned directly, and with only one there is nothing to choose.
	isInOrder := func() bool { return q.field == "" && !q.filters[0].isRange() }
	if len(q.filters) > 1 || len(q.filters) == 1 && !isInOrder() {
		narrow, err := q.narrowestFilterFirst(tx)
		if err != nil {
			return nil, err
		}
		if narrow && !isInOrder() {
			return q.sortFewMatches(tx)
		}
	}
	return func(after position) (found []position, err error) {
		for _, s := range q.statementsAfter(after) {
			if found, err = s.appendTo(tx, found, q.batchSize()); err != nil {
				return nil, err
			}
		}
		return found, nil
	}, nil
}

// sortKeys returns the keys that a match can have in the sort field, and whether a range bounds them.
func (q *search) sortKeys() (keys interval, isBounded bool) {
	if len(q.bounds) > 0 && q.bounds[0].isRange() && q.bounds[0].field == q.field {
		return q.bounds[0].keys, true
	}
	return interval{string(tagNull), string(tagTrue + 1)}, false
}

// narrowestFilterFirst moves the most selective filter to the front, and reports whether it has fewer than fewMatches
// matches.
func (q *search) narrowestFilterFirst(tx database.Tx) (bool, error) {
	fewest := fewMatches
	for i, f := range q.filters {
		count, err := f.matches(q.collection, firstID).count(tx, fewest)
		if err != nil {
			return false, err
		}
		if int(count) < fewest {
			fewest = int(count)
			q.filters[0], q.filters[i] = f, q.filters[0]
		}
	}
	return fewest < fewMatches, nil
}

// statementsAfter splits everything after a position into ranges, each of which can be read from an index in order.
func (q *search) statementsAfter(after position) (ranges []*statement) {
	c := q.collection
	if q.field == "" {
		return []*statement{q.inOrderOfID(successor(after.id))}
	}
	keys, isBounded := q.sortKeys()
	if after.key != "" && (!isBounded || keys.contains(after.key)) {
		ranges = append(ranges, inSlot(c, q.field, after.slot, successor(after.id)).passing(q.filters))
	}
	if after.rank != rankSortable {
		return ranges
	}
	ranges = append(ranges, q.beyondSlot(after.key, keys).passing(q.filters))
	if !isBounded {
		ranges = append(ranges, inSlot(c, q.field, absent, firstID).passing(q.filters))
	}
	return ranges
}

func (q *search) inOrderOfID(from string) *statement {
	if i := slices.IndexFunc(q.filters, func(f filter) bool { return !f.isRange() }); i >= 0 {
		return q.filters[i].matches(q.collection, from).passing(slices.Concat(q.filters[:i], q.filters[i+1:]))
	}
	s := fromID(q.collection, from)
	if len(q.filters) > 0 { // A query has at most one range.
		s.table = "record_fields"
		s.where += " AND " + unindexed("field = "+s.arg(q.filters[0].field)+" AND "+s.between("sort_key", q.filters[0].keys))
	}
	return s
}

// slotOfRecord selects a record's entry in a field. With two equalities, PostgreSQL could use the field's own index.
func slotOfRecord(columns, id, field, andCondition string) string {
	return fmt.Sprintf("SELECT %s FROM record_fields WHERE %s AND (id, field) BETWEEN (%s, %s) AND (%[3]s, %[4]s)%s ORDER BY id",
		columns, inCollection, id, field, andCondition)
}

// sortFewMatches returns a finder for a query whose first filter has few matches. It sorts them all, once.
func (q *search) sortFewMatches(tx database.Tx) (finder, error) {
	sorted, err := q.filters[0].matches(q.collection, firstID).passing(q.filters[1:]).appendTo(tx, nil, fewMatches)
	if err == nil && q.field != "" {
		sorted, err = q.withSortSlots(tx, sorted)
	}
	slices.SortFunc(sorted, q.compare)
	return func(after position) (found []position, _ error) {
		for _, at := range sorted {
			if len(found) < q.batchSize() && q.follows(at, after) {
				found = append(found, at)
			}
		}
		return found, nil
	}, err
}

// withSortSlots returns the records' positions in the sort field, except those outside a range on it.
func (q *search) withSortSlots(tx database.Tx, records []position) (found []position, err error) {
	keys, isBounded := q.sortKeys()
	var rank int
	var key, id []byte
	ids, dest := asBytes(idsOf(records)), []any{&id, &rank, &key}
	slotByID := slotOfRecord("id, rank, sort_key", "%[1]s", "$4", "")
	err = database.EachByKey(tx, slotByID, q.collection.args(q.field), ids, dest, func() error {
		if !isBounded || keys.contains(string(key)) {
			found = append(found, position{slot{rank, string(key)}, string(id)})
		}
		return nil
	})
	return found, err
}
