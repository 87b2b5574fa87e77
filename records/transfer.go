package records

// A Count is the number of records in a non-empty collection.
type Count struct {
	Collection
	Records int64
}

// Collections returns up to limit non-empty collections: the global ones first, and then each member's.
func (s *Store) Collections(limit int) (counts []Count, err error) {
	var row Count
	err = s.db.Direct().Each(
		"SELECT owner, collection, count(*) FROM records WHERE app = $1 "+
			"GROUP BY owner, collection ORDER BY owner, collection LIMIT $2",
		[]any{limit}, []any{&row.Owner, &row.Name, &row.Records}, func() error {
			counts = append(counts, row)
			return nil
		})
	return counts, err
}

// Export calls each for every record in one snapshot, ordered by owner, collection and id.
func (s *Store) Export(each func(Collection, Record) error) error {
	var c Collection
	var record Record
	var id []byte
	return s.db.Direct().WithoutTimeout().Each(
		"SELECT owner, collection, id, version, data FROM records WHERE app = $1 ORDER BY owner, collection, id",
		nil, []any{&c.Owner, &c.Name, &id, &record.Version, &record.Data}, func() error {
			record.ID = string(id)
			return each(c, record)
		})
}
