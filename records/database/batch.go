package database

import (
	"fmt"
	"math/bits"
	"slices"
	"strings"
)

// On PostgreSQL each statement is a round trip, so the functions in this file put many rows in one.
// SQLite is fastest with one row in each.

const maxInsertRows = 256

// placeholder names the last of a statement's args.
func placeholder(args []any) string { return fmt.Sprint("$", len(args)+1) }

// InsertRows runs an INSERT whose VALUES are %s. Each row begins with the app and the shared values.
func (t Tx) InsertRows(query string, shared []any, rows [][]any) error {
	var first []string
	for i := range len(shared) + 1 {
		first = append(first, placeholder(shared[:i]))
	}
	for len(rows) > 0 {
		size := 1
		if t.db.shared {
			// Only powers of two, so that a connection prepares few statements.
			size = min(1<<(bits.Len(uint(len(rows)))-1), maxInsertRows)
		}
		args, groups := slices.Clone(shared), make([]string, size)
		for i, row := range rows[:size] {
			places := slices.Clone(first)
			for _, value := range row {
				args = append(args, value)
				places = append(places, placeholder(args))
			}
			groups[i] = "(" + strings.Join(places, ", ") + ")"
		}
		if err := t.Exec(fmt.Sprintf(query, strings.Join(groups, ", ")), args...); err != nil {
			return err
		}
		rows = rows[size:]
	}
	return nil
}

// A Key is the value of a column that completes a table's key.
type Key interface{ []byte | int64 }

// EachByKey is [Tx.Each] for a query that is run with each of the keys in place of its %[1]s.
func EachByKey[K Key](t Tx, query string, args []any, keys []K, dest []any, row func() error) error {
	if t.db.shared && len(keys) > 1 {
		args = append(slices.Clip(args), keys)
		return t.Each(forEachKey[K](query, placeholder(args)), args, dest, row)
	}
	for _, key := range keys {
		args := append(slices.Clip(args), key)
		if err := t.Each(fmt.Sprintf(query, placeholder(args)), args, dest, row); err != nil {
			return err
		}
	}
	return nil
}

// DeleteByKey deletes the rows that meet a condition with any of the keys in place of its %[1]s.
func DeleteByKey[K Key](t Tx, table, condition string, args []any, keys []K) error {
	if t.db.shared && len(keys) > 1 {
		args = append(slices.Clip(args), keys)
		rows := forEachKey[K]("SELECT ctid FROM "+table+" WHERE "+condition, placeholder(args))
		return t.Exec("DELETE FROM "+table+" WHERE ctid = ANY (ARRAY("+rows+"))", args...)
	}
	return EachByKey(t, "DELETE FROM "+table+" WHERE "+condition, args, keys, nil, nil)
}

// DeleteFirst deletes the first rows that meet a condition, in the order of columns that complete an index's key.
func (t Tx) DeleteFirst(table, condition, columns string, args []any, limit int) error {
	args = append(slices.Clip(args), limit)
	first := fmt.Sprintf("FROM %s WHERE %s ORDER BY %s LIMIT %s", table, condition, columns, placeholder(args))
	if t.db.shared {
		return t.Exec("DELETE FROM "+table+" WHERE ctid = ANY (ARRAY(SELECT ctid "+first+"))", args...)
	}
	return t.Exec(fmt.Sprintf("DELETE FROM %s WHERE %s AND (%s) IN (SELECT %[3]s %s)", table, condition, columns, first), args...)
}

// forEachKey makes PostgreSQL look up each key of an array. With IN, or without the OFFSET, it would read all the
// rows of a collection that its statistics take to be small.
func forEachKey[K Key](query, array string) string {
	element := "bytea"
	if _, isNumber := any(*new(K)).(int64); isNumber {
		element = "bigint"
	}
	return fmt.Sprintf("SELECT found.* FROM unnest(%s::%s[]) AS wanted (value), LATERAL (%s OFFSET 0) AS found",
		array, element, fmt.Sprintf(query, "wanted.value"))
}
