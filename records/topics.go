package records

import (
	"fmt"
	"hash/crc32"
	"strings"

	"github.com/tierhost/tierhost/records/database"
)

// topicsPerCollection bounds the announcements of one write. Records share a topic by the hash of their ids.
const topicsPerCollection = 256

// Topic is announced when any of the collection's records changes.
func (c Collection) Topic() database.Topic {
	return database.Topic(fmt.Sprintf("records %s %s", c.Owner, c.Name))
}

// TopicOf is announced when one record changes.
func (c Collection) TopicOf(id string) database.Topic {
	hash := crc32.ChecksumIEEE([]byte(strings.TrimSpace(id)))
	return database.Topic(fmt.Sprintf("%s %d", c.Topic(), hash%topicsPerCollection))
}

func announce(tx database.Tx, c Collection, id string) {
	tx.Announce(c.Topic())
	tx.Announce(c.TopicOf(id))
}
