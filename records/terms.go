package records

import (
	"hash/crc64"
	"slices"

	"github.com/tierhost/tierhost/records/canon"
)

var termTable = crc64.MakeTable(crc64.ECMA)

// termsOf returns, sorted, the terms of a value that cannot be sorted: a hash of each scalar in it, together with
// the keys that lead there. A value that contains another has all of its terms, so they can narrow a filter.
// Terms are stored, so the hash must never change.
func termsOf(value []byte) []int64 {
	if slotOf(value) != unsortable {
		return nil
	}
	terms := appendTerms(nil, 0, value)
	slices.Sort(terms)
	return slices.Compact(terms)
}

func appendTerms(terms []int64, path uint64, value []byte) []int64 {
	switch canon.KindOf(value) {
	case canon.KindObject:
		for name, member := range canon.Members(value) {
			inside := crc64.Update(crc64.Update(path, termTable, name), termTable, []byte{0})
			terms = appendTerms(terms, inside, member)
		}
	case canon.KindArray:
		for element := range canon.Elements(value) {
			terms = appendTerms(terms, path, element)
		}
	default:
		terms = append(terms, int64(crc64.Update(path, termTable, []byte(scalarKey(value)))))
	}
	return terms
}

// without returns the terms that are not among others, which are sorted.
func without(terms, others []int64) []int64 {
	return slices.DeleteFunc(slices.Clone(terms), func(term int64) bool {
		_, found := slices.BinarySearch(others, term)
		return found
	})
}
