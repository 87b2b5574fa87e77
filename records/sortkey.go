package records

import (
	"encoding/binary"

	"github.com/tierhost/tierhost/records/canon"
)

// maxSortValueBytes is the most JSON that a value may have and still be sorted by.
const maxSortValueBytes = 1024

// Ranks and keys are stored, so their values must never change.
const (
	rankUnsortable = 0
	rankSortable   = 1
	rankAbsent     = 2
)

// The first byte of a key orders the types.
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

// A slot is where a field's value puts a record. Keys compare as bytes.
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

// scalarKey is the same for two scalars exactly when they are equal.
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
	key := append(binary.BigEndian.AppendUint16([]byte{tagPositive}, uint16(number.Exponent+exponentBias)), number.Digits...)
	if number.Negative {
		// Inverting reverses the order, if a closing byte keeps -1 after -1.5.
		key = append(key, 0)
		for i := range key {
			key[i] = ^key[i]
		}
		key[0] = tagNegative
	}
	return string(key)
}
