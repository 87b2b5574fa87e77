// Package collect stores what members submit to an app's author.
package collect

import (
	"context"
	"crypto/rand"
	"strings"
	"time"

	"github.com/tierhost/tierhost/records"
	"github.com/tierhost/tierhost/records/database"
)

// A Store holds the submissions to one app.
type Store struct{ db *database.DB }

// NewStore returns the store in db.
func NewStore(db *database.DB) *Store { return &Store{db} }

// Submit stores a payload of at most maxBytes, and returns its id.
func (s *Store) Submit(ctx context.Context, channel, member string, payload []byte, maxBytes int64) (string, error) {
	if int64(len(payload)) > maxBytes {
		return "", records.Refuse(records.TooLarge, "the payload is %d bytes and limits.collect_payload_bytes is %d; send less", len(payload), maxBytes)
	}
	id := "sub_" + strings.ToLower(rand.Text())
	return id, s.db.Write(ctx, func(tx database.Tx) error {
		return tx.Exec("INSERT INTO submissions (app, id, channel, member, created_at, payload) VALUES ($1, $2, $3, $4, $5, $6)",
			id, channel, member, time.Now().UnixMilli(), string(payload))
	})
}
