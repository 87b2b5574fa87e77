package database

import (
	"crypto/sha256"
	"database/sql"
	"encoding/binary"
	"fmt"
	"strings"
)

// Tables lists the tables that hold all of an app's data. The table hosts says only what is running, so it is left out.
var Tables = []string{
	"records", "indexed_fields", "record_fields", "record_indexes", "record_terms", "index_uses",
	"capsule_files", "pool_usage", "submissions", "daily_budgets",
	"runs", "run_details", "journal", "signals", "writes", "run_keys", "model_calls", "questions",
	"program_files", "blobs", "schedules", "secrets", "releases", // "blobs" holds the files of programs.
	"accounts", "sign_ins", "polls", "poll_items",
	"blob_infos", "blob_chunks", "blob_strays", "signing_keys",
	"package_sets", "package_chunks", "git_links",
}

// Rows are inserted in batches, because each round trip to the target may be slow.
const (
	batchRows  = 100
	batchBytes = 1 << 20
)

// HoldsApp reports whether the app has anything stored.
func HoldsApp(tx Tx) (found bool, err error) {
	for i := 0; i < len(Tables) && !found && err == nil; i++ {
		found, err = tx.Get("SELECT 1 FROM "+Tables[i]+" WHERE app = $1 LIMIT 1", nil, new(int))
	}
	return found, err
}

// A checksum summarizes a set of rows. It does not depend on their order, or on the kind of database they came from.
type checksum struct {
	rows int64
	sum  uint64
}

// eachRow calls use for each of the app's rows in a table, and returns their checksum. It converts values to the
// types that SQLite uses, so that both databases produce the same ones.
func eachRow(tx Tx, table string, columns []string, use func(values []any) error) (t checksum, err error) {
	values, dest := make([]any, len(columns)), make([]any, len(columns))
	for i := range values {
		dest[i] = &values[i]
	}
	query := "SELECT " + strings.Join(columns, ", ") + " FROM " + table + " WHERE app = $1"
	err = tx.WithoutTimeout().Each(query, nil, dest, func() error {
		hash := sha256.New()
		for i, value := range values {
			switch v := value.(type) {
			case bool:
				values[i] = map[bool]int64{true: 1}[v]
			case nil:
				values[i] = []byte{} // No column is nullable, but SQLite's driver returns nil for an empty blob.
			case []byte:
				values[i] = append([]byte{}, v...)
			}
			data, isBytes := values[i].([]byte)
			if !isBytes {
				data = fmt.Append(nil, values[i])
			}
			fmt.Fprintf(hash, "%d %s", len(data), data)
		}
		t.rows++
		t.sum += binary.BigEndian.Uint64(hash.Sum(nil))
		return use(values)
	})
	return t, err
}

// columnsOf returns the names of a table's columns other than app, and whether each one is boolean.
func columnsOf(tx Tx, table string) (names []string, isBool []bool, err error) {
	err = tx.query("SELECT * FROM "+table+" WHERE app = $1 LIMIT 0", nil, func(rows *sql.Rows) error {
		types, err := rows.ColumnTypes()
		for _, column := range types {
			if column.Name() != "app" {
				names = append(names, column.Name())
				isBool = append(isBool, column.DatabaseTypeName() == "BOOL")
			}
		}
		return err
	})
	return names, isBool, err
}

// CopyTable copies the app's rows, calling onRow for each, and then reads them back to verify the copy. It returns
// the number of rows.
func CopyTable(from, to Tx, table string, onRow func() error) (int64, error) {
	columns, isBool, err := columnsOf(to, table)
	if err != nil {
		return 0, err
	}
	var tuples []string
	var args []any
	size := 0
	flush := func() (err error) {
		if len(tuples) > 0 {
			insert := "INSERT INTO " + table + " (app, " + strings.Join(columns, ", ") + ") VALUES "
			err = to.WithoutTimeout().Exec(insert+strings.Join(tuples, ", "), args...)
		}
		tuples, args, size = nil, nil, 0
		return err
	}
	read, err := eachRow(from, table, columns, func(values []any) error {
		tuple := "($1"
		for i, value := range values {
			switch v := value.(type) {
			case string:
				size += len(v)
			case []byte:
				size += len(v)
			}
			if isBool[i] {
				value = value != int64(0)
			}
			args = append(args, value)
			tuple += fmt.Sprintf(", $%d", len(args)+1)
		}
		tuples = append(tuples, tuple+")")
		if len(tuples) == batchRows || size >= batchBytes {
			if err := flush(); err != nil {
				return err
			}
		}
		return onRow()
	})
	if err == nil {
		err = flush()
	}
	if err != nil {
		return 0, err
	}
	written, err := eachRow(to, table, columns, func([]any) error { return nil })
	if err == nil && written != read {
		err = fmt.Errorf("the %d rows that were written to %s differ from the %d that were read",
			written.rows, table, read.rows)
	}
	return read.rows, err
}
