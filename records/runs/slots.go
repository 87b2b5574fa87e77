package runs

import "github.com/tierhost/tierhost/records/database"

const inSlot = "op = $2 AND slot_key = $3 AND blocked = $4 AND finished_at = 0 AND slot_key <> '' ORDER BY id LIMIT $5"

// SlotHolders returns up to limit runs that count against a slot's limit, oldest first.
func SlotHolders(tx database.Tx, op, key string, limit int) ([]*Run, error) {
	return where(tx, inSlot, op, key, false, limit)
}

// LockSlot keeps other transactions from adding a run to a slot, or passing on a place in it.
func LockSlot(tx database.Tx, op, key string) error { return tx.Lock("slot", op, key) }

// LockBlocked locks up to limit runs that wait for a place in a slot, oldest first. The caller must hold the slot's lock.
func LockBlocked(tx database.Tx, op, key string, limit int) ([]*Run, error) {
	return where(tx, inSlot+tx.RowLock(database.ForUpdate), op, key, true, limit)
}

// A Slot is the set of an op's unfinished runs that share a concurrency limit.
type Slot struct{ Op, Key string }

// BlockedSlots returns up to limit slots in which runs wait for a place, in order, starting after the given one.
func BlockedSlots(tx database.Tx, after Slot, limit int) (slots []Slot, err error) {
	var slot Slot
	err = tx.Each(`SELECT DISTINCT op, slot_key FROM runs
		WHERE app = $1 AND (op, slot_key) > ($2, $3) AND blocked = $4 AND finished_at = 0 AND slot_key <> ''
		ORDER BY op, slot_key LIMIT $5`,
		[]any{after.Op, after.Key, true, limit}, []any{&slot.Op, &slot.Key}, func() error {
			slots = append(slots, slot)
			return nil
		})
	return slots, err
}
