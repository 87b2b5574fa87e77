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

// inSlot selects the entries of a field that are in from's slot and follow its id. With sort_key equal to a value,
// PostgreSQL could take that order from the primary key, and would then read every other entry too.
func inSlot(c Collection, field string, from position) *statement {
	s := &statement{args: c.args(), table: "record_fields", order: "sort_key, id"}
	s.where = fmt.Sprintf("field = %s AND rank = %s AND (sort_key, id) >= (%s, %s) AND sort_key <= %[3]s",
		s.arg(field), s.arg(from.rank), s.arg([]byte(from.key)), s.arg([]byte(successor(from.id))))
	return s
}

// beyondSlot selects the sortable entries of the sort field that come after a key, or all of them if that is empty.
func (q *search) beyondSlot(key string) *statement {
	s, beyond := &statement{args: q.collection.args(), table: "record_fields", order: "sort_key, id"}, ">"
	if q.descending {
		s.order, beyond = "sort_key DESC, id", "<"
	}
	s.where = fmt.Sprintf("field = %s AND rank = %s", s.arg(q.field), s.arg(rankSortable))
	if key != "" {
		s.where += " AND sort_key " + beyond + " " + s.arg([]byte(key))
	}
	return s
}

// matches selects the entries that pass a filter and follow an id.
func (f filter) matches(c Collection, afterID string) *statement {
	if f.kind == byOrder {
		return inSlot(c, f.field, position{f.slot, afterID})
	}
	s := &statement{args: c.args(), table: "record_terms", order: "id"}
	s.where = fmt.Sprintf("field = %s AND term = %s AND id >= %s", s.arg(f.field), s.arg(f.term), s.arg([]byte(successor(afterID))))
	return s
}

// passing narrows the statement to the entries whose records pass the filters.
func (s *statement) passing(filters []filter) *statement {
	for _, f := range filters {
		var table, entry string
		if f.kind == byOrder {
			table, entry = "record_fields", fmt.Sprintf("rank = %s AND sort_key = %s", s.arg(f.rank), s.arg([]byte(f.key)))
		} else {
			table, entry = "record_terms", "term = "+s.arg(f.term)
		}
		// EXISTS would be turned into a join, whose order the database chooses.
		s.where += fmt.Sprintf(" AND (SELECT 1 FROM %s WHERE %s AND field = %s AND %s AND id = s.id) = 1",
			table, inCollection, s.arg(f.field), entry)
	}
	return s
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
	narrow, err := q.narrowestFilterFirst(tx)
	if err != nil {
		return nil, err
	}
	if narrow && q.field != "" {
		return q.sortFewMatches(tx)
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

// narrowestFilterFirst moves the most selective filter to the front, and reports whether it has fewer than fewMatches
// matches.
func (q *search) narrowestFilterFirst(tx database.Tx) (bool, error) {
	if q.field == "" && len(q.filters) == 1 {
		return false, nil // There is nothing to choose.
	}
	fewest := fewMatches
	for i, f := range q.filters {
		var count int
		s := f.matches(q.collection, "")
		query := "SELECT count(*) FROM (" + s.sql("1", fewest) + ") AS matches"
		if _, err := tx.Get(query, s.args, &count); err != nil {
			return false, err
		}
		if count < fewest {
			fewest = count
			q.filters[0], q.filters[i] = f, q.filters[0]
		}
	}
	return fewest < fewMatches, nil
}

// statementsAfter splits everything after a position into ranges, each of which can be read from an index in order.
func (q *search) statementsAfter(after position) (ranges []*statement) {
	c := q.collection
	switch {
	case q.field == "" && len(q.filters) > 0:
		return []*statement{q.filters[0].matches(c, after.id).passing(q.filters[1:])}
	case q.field == "":
		return []*statement{{args: c.args([]byte(successor(after.id))), table: "records", where: "id >= $4", order: "id"}}
	case after.key != "":
		ranges = append(ranges, inSlot(c, q.field, after).passing(q.filters))
	}
	if after.rank == rankSortable {
		ranges = append(ranges,
			q.beyondSlot(after.key).passing(q.filters), inSlot(c, q.field, position{slot: absent}).passing(q.filters))
	}
	return ranges
}

// slotByID selects a record's slot in a field. With two equalities, PostgreSQL could use the field's own index.
const slotByID = "SELECT id, rank, sort_key FROM record_fields WHERE " + inCollection +
	" AND (id, field) BETWEEN (%[1]s, $4) AND (%[1]s, $4) ORDER BY id"

// sortFewMatches returns a finder for a query whose first filter has few matches. It sorts them all, once.
func (q *search) sortFewMatches(tx database.Tx) (finder, error) {
	matches, err := q.filters[0].matches(q.collection, "").passing(q.filters[1:]).appendTo(tx, nil, fewMatches)
	if err != nil {
		return nil, err
	}
	var sorted []position
	var rank int
	var key, id []byte
	ids, dest := asBytes(idsOf(matches)), []any{&id, &rank, &key}
	err = database.EachByKey(tx, slotByID, q.collection.args(q.field), ids, dest, func() error {
		sorted = append(sorted, position{slot{rank, string(key)}, string(id)})
		return nil
	})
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
