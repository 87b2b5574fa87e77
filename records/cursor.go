package records

import (
	"encoding/base64"
	"strings"

	"github.com/tierhost/tierhost/records/canon"
)

const (
	// maxCursorChars bounds a cursor that we did not issue. Escapes can take one of ours somewhat past it.
	maxCursorChars = 4096
	cursorDepth    = 8
)

var cursorEncoding = base64.RawURLEncoding.Strict()

// encodeCursor names the place after record id, whose sort field holds value, or nil.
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
	// The decoder would skip line breaks.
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
	itsSort, hasSort := canon.String(canon.Member(text, "s"))
	id, hasID := canon.String(canon.Member(text, "d"))
	value, hasValue := cursorValue(canon.Member(text, "k"))
	if _, err := cleanID(id); err != nil || !hasSort || !hasID || len(id) > maxIDBytes || !hasValue || itsSort == "" && value != nil {
		return position{}, malformed
	}
	if len(cursor) > maxCursorChars && cursor != encodeCursor(itsSort, value, id) {
		return position{}, malformed
	}
	if itsSort != sort {
		return position{}, Refuse(Invalid, "the cursor is for sort %.70q, not %q; start again without after", itsSort, sort)
	}
	return position{slotOf(value), id}, nil
}

// cursorValue reads k, which is absent or a string that holds the JSON of a scalar.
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
