package api

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
)

// A CollectionRef names a collection. Scope defaults to "installation" if there is a Member, and else to "global".
type CollectionRef struct {
	Scope, Member, Collection string
}

// A Collection is a collection that holds records.
type Collection struct {
	Collection string `json:"collection"`
	Member     string `json:"member"`
	Records    int64  `json:"records"`
	Scope      string `json:"scope"`
}

// A CollectionList holds up to 1,000 collections.
type CollectionList struct {
	Collections []Collection `json:"collections"`
	Truncated   bool         `json:"truncated"` // There are more.
}

// A Record is a stored document and its location. An export has one on each line.
type Record struct {
	Scope      string          `json:"scope"`
	Member     string          `json:"member,omitempty"`
	Collection string          `json:"collection"`
	ID         string          `json:"id"`
	Version    int64           `json:"version"`
	Data       json.RawMessage `json:"data"`
}

// ETag identifies the record's content. Its version cannot, since that starts at 1 again after a delete.
func (r Record) ETag() string { return fmt.Sprintf(`"%x"`, sha256.Sum256(r.Data)) }

// A RecordQuery selects a page of a collection's records. Every field is optional.
type RecordQuery struct {
	Where  json.RawMessage // An object that the records must contain.
	Range  json.RawMessage // Bounds on one field, such as {"price": {"gte": 5}}.
	Prefix string          // Of the ids.
	Sort   string          // FIELD, or -FIELD for descending order.
	After  Cursor
	Limit  *int // From 1 to 100, which is the default.
}

// A RecordPage is a page of records.
type RecordPage struct {
	NextCursor Cursor   `json:"next_cursor"`
	Records    []Record `json:"records"`
	// Warning is set if the query probably does not mean what was intended.
	Warning string `json:"warning,omitempty"`
}

// A PutRecordRequest stores a record.
type PutRecordRequest struct {
	Data json.RawMessage `json:"data"`
	// Version, if set, is the version that the record must have. 0 means that it must not exist.
	Version *int64 `json:"version,omitempty"`
	// IfMatch, if set, is the [Record.ETag] that the record must have.
	IfMatch string `json:"if_match,omitempty"`
}

// Stored gives the version of a record after a write.
type Stored struct {
	Version int64 `json:"version"`
}

// A DeleteRecordRequest deletes a record.
type DeleteRecordRequest struct {
	Version *int64 `json:"version,omitempty"`  // If set, the version that the record must have.
	IfMatch string `json:"if_match,omitempty"` // If set, the [Record.ETag] that it must have.
}

// Imported gives the number of records that an import stored.
type Imported struct {
	Imported int `json:"imported"`
	// Warning is set if there was no record, or if ops cannot reach some of them.
	Warning string `json:"warning,omitempty"`
}
