package runs

import (
	"crypto/sha256"
	"fmt"
	"time"

	"github.com/tierhost/tierhost/records/database"
)

const (
	// maxPollItems is how many ids a poll remembers. Beyond that it forgets those that were listed longest ago.
	maxPollItems = 100_000
	// seenPrecision keeps a poll from rewriting every item each time.
	seenPrecision = 24 * time.Hour
)

// A Poll is the state of a polling trigger. The migration explains each field.
type Poll struct {
	Name     string
	PolledAt int64
	Primed   bool
	Problem  string
}

// Polls returns the stored polls by name.
func Polls(tx database.Tx) (map[string]Poll, error) {
	polls := map[string]Poll{}
	var p Poll
	return polls, tx.Each("SELECT name, polled_at, primed, problem FROM polls WHERE app = $1", nil,
		[]any{&p.Name, &p.PolledAt, &p.Primed, &p.Problem}, func() error {
			polls[p.Name] = p
			return nil
		})
}

// LockPoll keeps other transactions from a poll and its items, and returns it. It need not exist.
func LockPoll(tx database.Tx, name string) (Poll, error) {
	p := Poll{Name: name}
	if err := tx.Lock("poll", name); err != nil {
		return p, err
	}
	_, err := tx.Get("SELECT polled_at, primed, problem FROM polls WHERE app = $1 AND name = $2", []any{name},
		&p.PolledAt, &p.Primed, &p.Problem)
	return p, err
}

// PutPoll stores a poll that the transaction has locked.
func PutPoll(tx database.Tx, p Poll) error {
	tx.Announce(Topic)
	return tx.Exec(`
		INSERT INTO polls (app, name, polled_at, primed, problem) VALUES ($1, $2, $3, $4, $5)
		ON CONFLICT (app, name) DO UPDATE SET polled_at = $3, primed = $4, problem = $5`,
		p.Name, p.PolledAt, p.Primed, p.Problem)
}

// DeletePoll forgets a poll and its items.
func DeletePoll(tx database.Tx, name string) error {
	if err := tx.Exec("DELETE FROM poll_items WHERE app = $1 AND poll = $2", name); err != nil {
		return err
	}
	return tx.Exec("DELETE FROM polls WHERE app = $1 AND name = $2", name)
}

func hashID(id string) string { return fmt.Sprintf("%.16x", sha256.Sum256([]byte(id))) }

// FindItem reports whether a poll has seen an item, and whether that was recent enough not to need [NoteItem].
func FindItem(tx database.Tx, poll, id string, now int64) (seen, recently bool, err error) {
	var seenAt int64
	seen, err = tx.Get("SELECT seen_at FROM poll_items WHERE app = $1 AND poll = $2 AND id_hash = $3",
		[]any{poll, hashID(id)}, &seenAt)
	return seen, seen && now-seenAt < seenPrecision.Milliseconds(), err
}

// NoteItem stores that a poll has seen an item.
func NoteItem(tx database.Tx, poll, id string, now int64) error {
	return tx.Exec(`
		INSERT INTO poll_items (app, poll, id_hash, seen_at) VALUES ($1, $2, $3, $4)
		ON CONFLICT (app, poll, id_hash) DO UPDATE SET seen_at = $4`, poll, hashID(id), now)
}

// PruneItems keeps a poll within the number of items that it may remember.
func PruneItems(tx database.Tx, poll string) error {
	return tx.Exec(`
		DELETE FROM poll_items WHERE app = $1 AND poll = $2 AND seen_at < (
			SELECT seen_at FROM poll_items WHERE app = $1 AND poll = $2 ORDER BY seen_at DESC LIMIT 1 OFFSET $3)`,
		poll, maxPollItems)
}
