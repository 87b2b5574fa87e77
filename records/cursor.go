package records

import (
	"encoding/base64"
	"strings"

	"github.com/tierhost/tierhost/records/canon"
)

const (
	// maxCursorChars limits the length of a cursor that encodeCursor did not produce. One that it did produce can be
	// somewhat longer, because of escapes.
	maxCursorChars = 4096
	cursorDepth    = 8
)

var cursorEncoding = base64.RawURLEncoding.Strict()

// encodeCursor returns a cursor for the position after the record id. value is the record's sort field, or nil if it
// has none.
func encodeCursor(sort string, value []byte, id string) string {
	text := canon.AppendString([]byte(`{"s":`), sort)
	if canon.KindOf(value) == canon.KindNumber {
		value = []byte(canon.ParseNumber(value).String())
	}
	if value != nil {
		text = canon.AppendString(append(text, `,"k":`...), string(value))
	}
	text = canon.AppendString(append(text, `,"d":`...), id)
	return cursorEncoding.EncodeToString(append(text, '}'))
}

func decodeCursor(cursor, sort string) (position, error) {
	malformed := Refuse(Invalid, "after is not a cursor; pass the next_cursor of the page before, unchanged")
	// Reject line breaks here, because the base64 decoder would ignore them.
	if len(cursor) > 2*maxCursorChars || strings.ContainsAny(cursor, "\r\n") {
		return position{}, malformed
	}
	text, err := cursorEncoding.DecodeString(cursor)
	if err == nil {
		text, err = canon.Normalize(text, cursorDepth)
	}
	if err != nil {
		return position{}, malformed
	}
	cursorSort, hasSort := canon.String(canon.Member(text, "s"))
	id, hasID := canon.String(canon.Member(text, "d"))
	value, hasValue := cursorValue(canon.Member(text, "k"))
	_, err = cleanID(id)
	validID := hasID && err == nil && len(id) <= maxIDBytes
	if !validID || !hasSort || !hasValue || cursorSort == "" && value != nil {
		return position{}, malformed
	}
	if len(cursor) > maxCursorChars && cursor != encodeCursor(cursorSort, value, id) {
		return position{}, malformed
	}
	if cursorSort != sort {
		return position{}, Refuse(Invalid,
			"the cursor is for sort %.70q, not %q; start again without after", cursorSort, sort)
	}
	return position{slotOf(value), id}, nil
}

// cursorValue decodes a cursor's "k" member, which is either absent or a string containing the JSON of a scalar.
func cursorValue(k []byte) (value []byte, ok bool) {
	if canon.IsNull(k) {
		return nil, true
	}
	text, ok := canon.String(k)
	if !ok || len(text) > maxSortValueBytes {
		return nil, false
	}
	value, err := canon.Normalize([]byte(text), 0)
	return value, err == nil
}
