package records

import (
	"encoding/binary"

	"github.com/tierhost/tierhost/records/canon"
)

// maxSortValueBytes is the maximum size of a sortable value, as JSON.
const maxSortValueBytes = 1024

// Ranks and keys are stored, so their values must never change.
const (
	rankUnsortable = 0
	rankSortable   = 1
	rankAbsent     = 2
)

// A key starts with one of these tags, which determine the order of values of different types.
const (
	tagNone byte = iota
	tagNull
	tagString
	tagNegative
	tagZero
	tagPositive
	tagFalse
	tagTrue
)

// exponentBias makes every exponent that canon allows a positive uint16.
const exponentBias = 1 << 15

// A slot is the place of a field's value in the sort order: by rank first, and then by the bytes of the key.
type slot struct {
	rank int
	key  string
}

var (
	unsortable = slot{rankUnsortable, string(tagNone)}
	absent     = slot{rankAbsent, string(tagNone)}
)

func slotOf(value []byte) slot {
	switch kind := canon.KindOf(value); {
	case kind == canon.KindAbsent:
		return absent
	case kind >= canon.KindArray || len(value) > maxSortValueBytes:
		return unsortable
	}
	return slot{rankSortable, scalarKey(value)}
}

// scalarKey returns the sort key of a scalar. Two scalars have the same key if and only if they are equal.
func scalarKey(value []byte) string {
	switch value[0] {
	case 'n':
		return string(tagNull)
	case 'f':
		return string(tagFalse)
	case 't':
		return string(tagTrue)
	case '"':
		text, _ := canon.String(value)
		return string(tagString) + text
	}
	number := canon.ParseNumber(value)
	if number.Digits == "" {
		return string(tagZero)
	}
	key := binary.BigEndian.AppendUint16([]byte{tagPositive}, uint16(number.Exponent+exponentBias))
	key = append(key, number.Digits...)
	if number.Negative {
		// Inverting the bytes reverses the order. The terminator is needed so that -1 sorts after -1.5, whose key it
		// would otherwise be a prefix of.
		key = append(key, 0)
		for i := range key {
			key[i] = ^key[i]
		}
		key[0] = tagNegative
	}
	return string(key)
}
