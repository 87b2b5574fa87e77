package runs

import "github.com/tierhost/tierhost/records/database"

// A slot is the set of an op's unfinished runs that share a concurrency limit.
const inSlot = "op = $2 AND slot_key = $3 AND blocked = $4 AND finished_at = 0 AND slot_key <> '' ORDER BY id LIMIT $5"

// SlotHolders returns up to limit runs that count against a slot's limit, oldest first.
func SlotHolders(tx database.Tx, op, key string, limit int) ([]*Run, error) {
	return where(tx, inSlot, op, key, false, limit)
}

// LockSlot keeps other transactions from adding a run to a slot, or passing on a place in it.
func LockSlot(tx database.Tx, op, key string) error { return tx.Lock("slot", op, key) }

// LockNextBlocked locks a slot, and the oldest run that waits for a place in it. It returns nil if none waits.
func LockNextBlocked(tx database.Tx, op, key string) (*Run, error) {
	if err := LockSlot(tx, op, key); err != nil {
		return nil, err
	}
	found, err := where(tx, inSlot+tx.RowLock(database.ForUpdate), op, key, true, 1)
	if len(found) == 0 {
		return nil, err
	}
	return found[0], err
}
