package runs

import "github.com/tierhost/tierhost/records/database"

// NextSlots returns when each stored schedule is next due, by name.
func NextSlots(tx database.Tx) (map[string]int64, error) {
	slots := map[string]int64{}
	var name string
	var slot int64
	return slots, tx.Each("SELECT name, next_slot FROM schedules WHERE app = $1", nil, []any{&name, &slot}, func() error {
		slots[name] = slot
		return nil
	})
}

// LockSchedule keeps other transactions from a schedule, and returns when it is next due, or 0 if it is new.
func LockSchedule(tx database.Tx, name string) (slot int64, err error) {
	if err := tx.Lock("schedule", name); err != nil {
		return 0, err
	}
	_, err = tx.Get("SELECT next_slot FROM schedules WHERE app = $1 AND name = $2", []any{name}, &slot)
	return slot, err
}

// SetNextSlot stores when a schedule is next due. A slot of 0 forgets the schedule.
func SetNextSlot(tx database.Tx, name string, slot int64) error {
	tx.Announce(Topic)
	if slot == 0 {
		return tx.Exec("DELETE FROM schedules WHERE app = $1 AND name = $2", name)
	}
	return tx.Exec(`
		INSERT INTO schedules (app, name, next_slot) VALUES ($1, $2, $3)
		ON CONFLICT (app, name) DO UPDATE SET next_slot = $3`, name, slot)
}
