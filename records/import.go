package records

import (
	"cmp"
	"context"

	"github.com/tierhost/tierhost/records/database"
	"github.com/tierhost/tierhost/records/internal/usage"
)

// An import holds at most this much in memory.
const (
	importRecords = 1024
	importBytes   = 4 << 20
	importPools   = 10_000
)

// A Restore stores a record with the given version. If that is 0, it assigns the next one, as [Store.Put] does.
type Restore func(Collection, Record, Limits) error

// Import calls fill in one transaction. It stores every record that fill restores, or none if fill fails.
func (s *Store) Import(ctx context.Context, fill func(Restore) error) error {
	return s.db.WriteIn(ctx, database.AllPools, func(tx database.Tx) error {
		im := &importer{tx: tx, pending: map[Collection][]Record{}, pools: map[string]*poolUsage{}}
		err := fill(func(c Collection, record Record, limits Limits) error {
			return cmp.Or(im.restore(c, record, limits), context.Cause(ctx))
		})
		if err != nil {
			return err
		}
		return im.flushUsage()
	})
}

// An importer writes records in batches. It counts the pools' usage in memory, because PostgreSQL gets slower with
// each update of one row in a transaction.
type importer struct {
	tx                         database.Tx
	pending                    map[Collection][]Record
	pendingCount, pendingBytes int
	pools                      map[string]*poolUsage // By owner.
}

// poolUsage is the size of a pool: in the database's counter, and with the records that have been written.
type poolUsage struct{ counted, written int64 }

func (im *importer) restore(c Collection, record Record, limits Limits) (err error) {
	if record.ID, err = checkPut(record.ID, record.Data, limits); err != nil {
		return err
	}
	pool, err := im.pool(c.Owner)
	if err != nil {
		return err
	}
	// A record that might break the quota is written alone, so that the error is its own.
	mayBreakQuota := pool.written+int64(im.pendingBytes+len(record.Data)) > limits.QuotaBytes
	if mayBreakQuota || im.pendingCount == importRecords || im.pendingBytes >= importBytes {
		if err := im.flushRecords(); err != nil {
			return err
		}
	}
	im.pending[c] = append(im.pending[c], record)
	im.pendingCount, im.pendingBytes = im.pendingCount+1, im.pendingBytes+len(record.Data)
	if !mayBreakQuota {
		return nil
	}
	before := pool.written
	if err := im.flushRecords(); err != nil {
		return err
	}
	return checkQuota(pool.written, pool.written-before, limits.QuotaBytes)
}

func (im *importer) pool(owner string) (*poolUsage, error) {
	if pool := im.pools[owner]; pool != nil {
		return pool, nil
	}
	if len(im.pools) == importPools {
		if err := im.flushUsage(); err != nil {
			return nil, err
		}
	}
	total, err := usage.Add(im.tx, owner, usage.Records, 0)
	im.pools[owner] = &poolUsage{counted: total, written: total}
	return im.pools[owner], err
}

func (im *importer) flushUsage() error {
	if err := im.flushRecords(); err != nil {
		return err
	}
	for owner, pool := range im.pools {
		if _, err := usage.Add(im.tx, owner, usage.Records, pool.written-pool.counted); err != nil {
			return err
		}
	}
	clear(im.pools)
	return nil
}

func (im *importer) flushRecords() error {
	for c, records := range im.pending {
		if err := im.write(c, records); err != nil {
			return err
		}
	}
	clear(im.pending)
	im.pendingCount, im.pendingBytes = 0, 0
	return nil
}

// write stores records of one collection. Of several with one id, the last one counts.
func (im *importer) write(c Collection, records []Record) error {
	indexes, err := loadIndexes(im.tx, c)
	if err != nil {
		return err
	}
	ids := make([]string, len(records))
	for i, record := range records {
		ids[i] = record.ID
	}
	current, err := load(im.tx, c, ids, indexes.hasTerms())
	if err != nil {
		return err
	}
	var changes []change
	places := map[string]int{}
	for _, record := range records {
		old, size := current[record.ID], int64(len(record.Data))
		record.Version = cmp.Or(record.Version, old.Version+1)
		current[record.ID] = stored{record, size}
		im.pools[c.Owner].written += size - old.size
		if place, repeated := places[record.ID]; repeated {
			changes[place].Record = record
		} else {
			places[record.ID], changes = len(changes), append(changes, change{record, old.Data})
		}
	}
	return store(im.tx, c, indexes, changes)
}
