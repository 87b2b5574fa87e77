package records

import (
	"cmp"

	"github.com/tierhost/tierhost/records/canon"
)

// These many fields of Where are looked up in indexes, each with at most maxFilterTerms terms.
const (
	maxFilterFields = 4
	maxFilterTerms  = 4
)

// A filter is a condition that every match of a query meets, and that an index can test. It has one of four forms.
type filter struct {
	index          // Zero for a prefix, which needs no index.
	slot           // The field's value is in this slot,
	term  int64    // or it has this term,
	keys  interval // or its sort key is in this interval. For a prefix, the id is.
}

func (f filter) isPrefix() bool { return f.field == "" }
func (f filter) isRange() bool  { return f.field != "" && f.keys != interval{} }

// passes reports whether a record meets a range or a prefix.
func (f filter) passes(record Record) bool {
	if f.isPrefix() {
		return f.keys.contains(record.ID)
	}
	return f.keys.contains(slotOf(canon.Member(record.Data, f.field)).key)
}

// An interval holds the strings that are at least from and less than to, in byte order.
type interval struct{ from, to string }

func (i interval) contains(key string) bool { return i.from <= key && key < i.to }

// whereFilters returns the filters for an object that records must contain. isExact says that nothing else passes them.
func whereFilters(where []byte) (filters []filter, isExact bool) {
	fields, isExact := 0, true
	for name, value := range canon.Members(where) {
		if fields == maxFilterFields || !fieldName.Match(name) {
			isExact = false
			continue
		}
		fields++
		terms := termsOf(value)
		if len(terms) == 0 {
			filters = append(filters, filter{index: index{string(name), byOrder}, slot: slotOf(value)})
		}
		for _, term := range terms[:min(len(terms), maxFilterTerms)] {
			filters = append(filters, filter{index: index{string(name), byTerms}, term: term})
		}
		isExact = isExact && slotOf(value) != unsortable
	}
	return filters, isExact && string(where) != "{}" // Records that are not objects do not contain that.
}

// prefixFilters returns the filter for a prefix of ids, or none if it is empty.
func prefixFilters(prefix string) []filter {
	if prefix == "" {
		return nil
	}
	return []filter{{keys: interval{prefix, prefix + "\xff"}}} // UTF-8 never has that byte.
}

const rangeExample = `such as {"price": {"gte": 5, "lt": 10}}`

// keysOfType holds the sort keys of each type that a range can have.
var keysOfType = map[canon.Kind]interval{
	canon.KindString: {string(tagString), string(tagString + 1)},
	canon.KindNumber: {string(tagNegative), string(tagPositive + 1)},
	canon.KindBool:   {string(tagFalse), string(tagTrue + 1)},
}

// rangeFilters returns the filter for [Query.Range], or none if that has no bound.
func rangeFilters(ranges []byte) (filters []filter, err error) {
	if !canon.IsNull(ranges) && canon.KindOf(ranges) != canon.KindObject {
		return nil, Refuse(Invalid, "range must be an object, %s", rangeExample)
	}
	for name, bounds := range canon.Members(ranges) {
		keys, err := readBounds(name, bounds)
		switch {
		case err != nil:
			return nil, err
		case keys == interval{}:
		case !fieldName.Match(name):
			return nil, Refuse(Invalid, "the field of a range is 1 to 64 letters, digits and _-., not %.70q", name)
		case len(filters) > 0:
			return nil, Refuse(Invalid, "a range is on one field, and this one has %q and %q; test the other in the op",
				filters[0].field, name)
		default:
			filters = []filter{{index: index{string(name), byOrder}, keys: keys}}
		}
	}
	return filters, nil
}

// readBounds returns the sort keys between a field's bounds, or the zero interval if all of those are null.
func readBounds(field, bounds []byte) (keys interval, err error) {
	if !canon.IsNull(bounds) && canon.KindOf(bounds) != canon.KindObject {
		return keys, Refuse(Invalid, "a range gives a field its bounds, %s, but %.70q has %.50s", rangeExample, field, bounds)
	}
	var kind canon.Kind
	for name, bound := range canon.Members(bounds) {
		if canon.IsNull(bound) {
			continue
		}
		kind = cmp.Or(kind, canon.KindOf(bound))
		keys = cmp.Or(keys, keysOfType[kind])
		if kind != canon.KindOf(bound) || keys == (interval{}) || !canon.Storable(bound) {
			return keys, Refuse(Invalid,
				"the bounds of a range must be all strings, all numbers or all booleans, not %.100s", bounds)
		}
		switch key := scalarKey(bound); string(name) {
		case "gt":
			keys.from = max(keys.from, successor(key))
		case "gte":
			keys.from = max(keys.from, key)
		case "lt":
			keys.to = min(keys.to, key)
		case "lte":
			keys.to = min(keys.to, successor(key))
		default:
			return keys, Refuse(Invalid, "%.50q is not a bound of a range; use gt, gte, lt or lte", name)
		}
	}
	return keys, nil
}
