// Package usage counts the bytes in each pool that has a quota.
package usage

import "github.com/tierhost/tierhost/records/database"

// The kinds of pool that an owner has.
const (
	Records = "records"
	Capsule = "capsule"
	Blobs   = "blobs" // The owner "" counts those of all members.
)

// Add adds bytes, which may be negative, to a pool's counter and returns the new total. To undo the change, the
// caller rolls back the transaction.
func Add(tx database.Tx, owner, kind string, bytes int64) (total int64, err error) {
	_, err = tx.Get(`
		INSERT INTO pool_usage (app, owner, kind, bytes) VALUES ($1, $2, $3, $4)
		ON CONFLICT (app, owner, kind) DO UPDATE SET bytes = pool_usage.bytes + excluded.bytes
		RETURNING bytes`, []any{owner, kind, bytes}, &total)
	return total, err
}
