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
		return "", records.Refuse(records.TooLarge, "the payload is %d bytes and limits.collect_payload_bytes is %d; send less", len(payload), maxBytes)
	}
	id := "sub_" + strings.ToLower(rand.Text())
	return id, tx.Exec("INSERT INTO submissions (app, id, channel, member, created_at, payload) VALUES ($1, $2, $3, $4, $5, $6)",
		id, channel, member, time.Now().UnixMilli(), string(payload))
}
