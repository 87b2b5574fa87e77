// Package collect stores what members submit to an app's author.
package collect

import (
	"crypto/rand"
	"strings"
	"time"

	"github.com/tierhost/tierhost/records"
	"github.com/tierhost/tierhost/records/database"
)

// Submit stores a payload of at most maxBytes, and returns its id.
func Submit(tx database.Tx, channel, member string, payload []byte, maxBytes int64) (string, error) {
	if int64(len(payload)) > maxBytes {
		return "", records.Refuse(records.TooLarge,
			"the payload is %d bytes and limits.collect_payload_bytes is %d; send less", len(payload), maxBytes)
	}
	id := "sub_" + strings.ToLower(rand.Text())
	return id, tx.Exec(
		"INSERT INTO submissions (app, id, channel, member, created_at, payload) VALUES ($1, $2, $3, $4, $5, $6)",
		id, channel, member, time.Now().UnixMilli(), string(payload))
}

// A Submission is a stored payload.
type Submission struct {
	ID, Member, Payload string
	CreatedAt           int64
}

// List returns up to limit of a channel's submissions that are older than before, newest first.
func List(tx database.Tx, channel string, before Submission, limit int) (found []Submission, err error) {
	var row Submission
	err = tx.Each(`
		SELECT id, member, payload, created_at FROM submissions WHERE app = $1 AND channel = $2 AND (created_at, id) < ($3, $4)
		ORDER BY created_at DESC, id DESC LIMIT $5`,
		[]any{channel, before.CreatedAt, before.ID, limit},
		[]any{&row.ID, &row.Member, &row.Payload, &row.CreatedAt}, func() error {
			found = append(found, row)
			return nil
		})
	return found, err
}
