package records

import (
	"maps"
	"slices"

	"github.com/tierhost/tierhost/records/database"
)

// A Draft holds a transaction's writes until they are stored together. The zero value is empty.
type Draft struct {
	writes map[Collection][]Record // Oldest first. A deletion has version 0.
}

// Pending returns the writes to a collection so far, for [Query.Pending]. Later writes do not change the result.
func (d *Draft) Pending(c Collection) []Record { return slices.Clip(d.writes[c]) }

// Find returns a record as the draft has left it, and whether the draft has written it at all.
func (d *Draft) Find(c Collection, id string) (Record, bool) {
	id, _ = cleanID(id) // No write has an invalid one.
	for _, record := range slices.Backward(d.writes[c]) {
		if record.ID == id {
			return record, true
		}
	}
	return Record{}, false
}

// Put is [Store.Put] for a record that the transaction sees at the given version.
func (d *Draft) Put(c Collection, id string, seen int64, data []byte, ifVersion *int64, limits Limits) (int64, error) {
	id, err := checkPut(id, data, limits)
	if err != nil {
		return 0, err
	}
	return seen + 1, d.add(c, Record{id, seen + 1, data}, seen, ifVersion)
}

// Delete is [Store.Delete] for a record that the transaction sees at the given version.
func (d *Draft) Delete(c Collection, id string, seen int64, ifVersion *int64) (bool, error) {
	id, err := cleanID(id)
	if err != nil {
		return false, err
	}
	return seen > 0, d.add(c, Record{ID: id}, seen, ifVersion)
}

func (d *Draft) add(c Collection, record Record, seen int64, ifVersion *int64) error {
	if err := checkVersion(record.ID, seen, ifVersion); err != nil {
		return err
	}
	if d.writes == nil {
		d.writes = map[Collection][]Record{}
	}
	d.writes[c] = append(d.writes[c], record)
	return nil
}

// IsEmpty reports whether the draft has no writes.
func (d *Draft) IsEmpty() bool { return len(d.writes) == 0 }

// Store makes the writes. The transaction must be the writer of their pools, and have checked the versions that they saw.
// A quota applies to the growth of all of a pool's writes together.
func (d *Draft) Store(tx database.Tx, limitsOf func(Collection) Limits) error {
	growth := map[Collection]int64{} // By pool, so with no name.
	for c, writes := range d.writes {
		bytes, err := storeLatest(tx, c, latestByID(writes))
		if err != nil {
			return err
		}
		growth[Collection{Owner: c.Owner}] += bytes
	}
	for pool, bytes := range growth {
		if err := addUsage(tx, pool, bytes, limitsOf(pool).QuotaBytes); err != nil {
			return err
		}
	}
	return nil
}

func storeLatest(tx database.Tx, c Collection, latest map[string]Record) (growth int64, err error) {
	indexes, err := loadIndexes(tx, c)
	if err != nil {
		return 0, err
	}
	current, err := load(tx, c, slices.Collect(maps.Keys(latest)), true)
	if err != nil {
		return 0, err
	}
	var changes []change
	for id, record := range latest {
		old := current[id]
		growth += int64(len(record.Data)) - old.size
		if record.Version > 0 {
			changes = append(changes, change{record, old.Data})
		} else if old.Version > 0 {
			if err := remove(tx, c, old.Record); err != nil {
				return 0, err
			}
		}
	}
	return growth, store(tx, c, indexes, changes)
}

func latestByID(writes []Record) map[string]Record {
	latest := make(map[string]Record, len(writes))
	for _, record := range writes {
		latest[record.ID] = record
	}
	return latest
}
