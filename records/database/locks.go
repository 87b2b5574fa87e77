package database

import (
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
)

// SQLite has one writer at a time, so the locks in this file do nothing there.
// On PostgreSQL each is held until its transaction ends.

// A RowLock is a clause that locks the rows that a SELECT returns.
type RowLock string

// The row locks, from the strongest to the weakest.
const (
	// ForUpdate excludes every other lock.
	ForUpdate RowLock = " FOR UPDATE"
	// ForUpdateSkipLocked is ForUpdate, but leaves out the rows that it would have to wait for.
	ForUpdateSkipLocked RowLock = " FOR UPDATE SKIP LOCKED"
	// ForNoKeyUpdate is the lock of a plain UPDATE. It allows only ForKeyShare.
	ForNoKeyUpdate RowLock = " FOR NO KEY UPDATE"
	// ForKeyShare excludes only ForUpdate and deletion.
	ForKeyShare RowLock = " FOR KEY SHARE"
)

// RowLock returns the clause to append to a SELECT.
func (t Tx) RowLock(lock RowLock) string {
	if !t.db.shared {
		return ""
	}
	return string(lock)
}

// Lock takes the app's lock of a name. It is for rules about rows that may not exist yet.
func (t Tx) Lock(name ...string) error { return t.advisoryLock("advisory_xact_lock", name) }

// LockShared excludes only the holder of [Tx.Lock] on that name.
func (t Tx) LockShared(name ...string) error {
	return t.advisoryLock("advisory_xact_lock_shared", name)
}

// errLockTaken ends the first try of a transaction. See [DB.Write].
var errLockTaken = errors.New("the lock is taken")

func (t Tx) advisoryLock(function string, name []string) error {
	if !t.db.shared {
		return nil
	}
	key := lockKey(t.db.app, name)
	if !t.state.neverWait {
		return t.Exec("SELECT $1::text, pg_"+function+"($2)", key)
	}
	locked, err := t.Get("SELECT $1::text WHERE pg_try_"+function+"($2)", []any{key}, new(string))
	if err != nil || locked {
		return err
	}
	t.state.takenLock = &key
	return errLockTaken
}

// lockKey maps a name to the number of an advisory lock. Hosts of all versions must agree on it.
func lockKey(parts ...any) int64 {
	sum := sha256.Sum256(fmt.Appendf(nil, "tierhost %q", parts))
	return int64(binary.BigEndian.Uint64(sum[:]))
}
