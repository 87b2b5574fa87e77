package records

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tierhost/tierhost/records/database"
)

// fewMatches is the number of matches below which it is faster to fetch and sort a filter's matches than to scan the
// sort field's index and test each entry.
const fewMatches = 1000

// A span is a contiguous range of one field's index. It covers the entries in from's slot that follow from's id or,
// if beyond is set, all later slots of the same rank.
type span struct {
	field  string
	from   position
	beyond bool
}

// indexFinder returns a finder that uses only indexes, without loading any record.
func (q *search) indexFinder(tx database.Tx) (finder, error) {
	narrow, err := q.narrowestFilterFirst(tx)
	return func(after position) (found []position, err error) {
		for _, s := range q.spansAfter(after) {
			if len(found) == q.batchSize() {
				break
			}
			query, args := q.spanSQL(s, narrow, q.batchSize()-len(found))
			var key, id []byte
			err := tx.Each(query, args, []any{&key, &id}, func() error {
				found = append(found, position{slot{s.from.rank, string(key)}, string(id)})
				return nil
			})
			if err != nil {
				return nil, err
			}
		}
		return found, nil
	}, err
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
		_, err := tx.Get(`SELECT count(*) FROM (
			SELECT 1 FROM record_fields WHERE `+inCollection+` AND field = $4 AND rank = $5 AND sort_key = $6 LIMIT $7) AS matches`,
			q.collection.args(f.field, f.rank, []byte(f.key), fewest), &count)
		if err != nil {
			return false, err
		}
		if count < fewest {
			fewest = count
			q.filters[0], q.filters[i] = f, q.filters[0]
		}
	}
	return fewest < fewMatches, nil
}

// spansAfter splits everything after a position into spans, each of which can be read from an index in order.
func (q *search) spansAfter(after position) []span {
	switch {
	case q.field == "" && len(q.filters) > 0:
		return []span{{field: q.filters[0].field, from: position{q.filters[0].slot, after.id}}}
	case q.field == "" || after.rank != rankSortable:
		return []span{{field: q.field, from: after}}
	}
	spans := []span{
		{field: q.field, from: after},
		{field: q.field, from: after, beyond: true},
		{field: q.field, from: position{slot: absent}},
	}
	if after.key == "" {
		return spans[1:]
	}
	return spans
}

// spanSQL builds the query for the keys and ids in a span that pass the filters. It uses CROSS JOIN because SQLite
// then scans the tables in the order given.
func (q *search) spanSQL(s span, filterFirst bool, limit int) (string, []any) {
	args := q.collection.args()
	arg := func(value any) string {
		args = append(args, value)
		return fmt.Sprintf("$%d", len(args)+1)
	}
	if s.field == "" {
		return "SELECT id, id FROM records WHERE " + inCollection + " AND id >= $4 ORDER BY id LIMIT $5",
			append(args, []byte(successor(s.from.id)), limit)
	}

	var tables, conditions []string
	join := func(alias, field string, rank int) {
		tables = append(tables, "record_fields AS "+alias)
		conditions = append(conditions, fmt.Sprintf(
			"%[1]s.app = $1 AND %[1]s.owner = $2 AND %[1]s.collection = $3 AND %[1]s.field = %[2]s AND %[1]s.rank = %[3]s",
			alias, arg(field), arg(rank)))
	}
	join("s", s.field, s.from.rank)
	order, beyond := "s.sort_key, s.id", ">"
	if q.descending {
		order, beyond = "s.sort_key DESC, s.id", "<"
	}
	switch {
	case !s.beyond:
		order = "s.id"
		conditions = append(conditions,
			"s.sort_key = "+arg([]byte(s.from.key)), "s.id >= "+arg([]byte(successor(s.from.id))))
	case s.from.key != "":
		conditions = append(conditions, "s.sort_key "+beyond+" "+arg([]byte(s.from.key)))
	}
	filters := q.filters
	if q.field == "" {
		filters, filterFirst = filters[1:], false // The span already applies the first filter.
	}
	for i, f := range filters {
		alias := fmt.Sprintf("f%d", i)
		join(alias, f.field, f.rank)
		conditions = append(conditions, alias+".sort_key = "+arg([]byte(f.key)), alias+".id = s.id")
	}
	if filterFirst {
		slices.Reverse(tables[:2])
	}
	query := fmt.Sprintf("SELECT s.sort_key, s.id FROM %s WHERE %s ORDER BY %s LIMIT %s",
		strings.Join(tables, " CROSS JOIN "), strings.Join(conditions, " AND "), order, arg(limit))
	return query, args
}
