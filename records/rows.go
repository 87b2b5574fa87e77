package records

import "github.com/tierhost/tierhost/records/database"

// stored is a record's row. Its Data is nil unless that was asked for.
type stored struct {
	Record
	size int64
}

// A change is a record to store. before is the data that it replaces, which only an index of terms needs.
type change struct {
	Record
	before []byte
}

func asBytes(ids []string) [][]byte {
	converted := make([][]byte, len(ids))
	for i, id := range ids {
		converted[i] = []byte(id)
	}
	return converted
}

// load returns those of the records that exist, by id.
func load(tx database.Tx, c Collection, ids []string, withData bool) (map[string]stored, error) {
	found := make(map[string]stored, len(ids))
	var row stored
	var id []byte
	columns, dest := "id, version, size", []any{&id, &row.Version, &row.size}
	if withData {
		columns, dest = columns+", data", append(dest, &row.Data)
	}
	query := "SELECT " + columns + " FROM records WHERE " + inCollection + " AND id = %[1]s"
	return found, database.EachByKey(tx, query, c.args(), asBytes(ids), dest, func() error {
		row.ID = string(id)
		found[row.ID] = row
		return nil
	})
}

// store writes records that have different ids, and their entries in the indexes.
func store(tx database.Tx, c Collection, indexes indexSet, changes []change) error {
	rows := make([][]any, len(changes))
	for i, record := range changes {
		announce(tx, c, record.ID)
		rows[i] = []any{[]byte(record.ID), record.Version, len(record.Data), string(record.Data)}
	}
	err := tx.InsertRows(`INSERT INTO records (app, owner, collection, id, version, size, data) VALUES %s
		ON CONFLICT (app, owner, collection, id) DO UPDATE SET version = excluded.version, size = excluded.size, data = excluded.data`,
		c.args(), rows)
	if err != nil {
		return err
	}
	return updateIndexes(tx, c, indexes.all, changes)
}

// remove deletes a record, and its entries in the indexes.
func remove(tx database.Tx, c Collection, record Record) error {
	indexes, err := loadIndexes(tx, c)
	if err != nil {
		return err
	}
	for _, in := range indexes.all {
		if err := in.remove(tx, c, record); err != nil {
			return err
		}
	}
	announce(tx, c, record.ID)
	return tx.Exec("DELETE FROM records WHERE "+inCollection+" AND id = $4", c.args([]byte(record.ID))...)
}
