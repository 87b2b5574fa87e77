package records

import (
	"bytes"
	"context"

	"github.com/tierhost/tierhost/records/canon"
)

// A pattern is a parsed filter. It matches a value in the same way as the right side of PostgreSQL's jsonb @>
// operator.
type pattern struct {
	kind    canon.Kind
	key     string          // For a scalar: its scalarKey.
	members []patternMember // For an object: its members, in key order.
	scalars map[string]bool // For an array: the scalarKey of each scalar element.
	nested  []pattern       // For an array: the elements that are arrays or objects.
}

type patternMember struct {
	name []byte
	pattern
}

func compilePattern(value []byte) pattern {
	p := pattern{kind: canon.KindOf(value)}
	switch p.kind {
	case canon.KindObject:
		for name, member := range canon.Members(value) {
			p.members = append(p.members, patternMember{name, compilePattern(member)})
		}
	case canon.KindArray:
		p.scalars = map[string]bool{}
		for element := range canon.Elements(value) {
			if canon.KindOf(element) < canon.KindArray {
				p.scalars[scalarKey(element)] = true
			} else {
				p.nested = append(p.nested, compilePattern(element))
			}
		}
	case canon.KindAbsent:
	default:
		p.key = scalarKey(value)
	}
	return p
}

// matches reports whether value contains the pattern. Matching arrays of objects takes quadratic time, so it stops
// and returns false once ctx is done.
func (p *pattern) matches(ctx context.Context, value []byte) bool {
	switch {
	case p.kind == canon.KindAbsent:
		return true
	case p.kind != canon.KindOf(value):
		return false
	case p.kind == canon.KindObject:
		return p.matchesObject(ctx, value)
	case p.kind == canon.KindArray:
		return p.matchesArray(ctx, value)
	}
	return p.key == scalarKey(value)
}

func (p *pattern) matchesObject(ctx context.Context, object []byte) bool {
	wanted := p.members
	for name, value := range canon.Members(object) {
		if len(wanted) == 0 {
			break
		}
		switch order := bytes.Compare(name, wanted[0].name); {
		case order < 0:
		case order > 0 || !wanted[0].matches(ctx, value):
			return false
		default:
			wanted = wanted[1:]
		}
	}
	return len(wanted) == 0
}

func (p *pattern) matchesArray(ctx context.Context, array []byte) bool {
	found := map[string]bool{}
	var containers [][]byte
	for element := range canon.Elements(array) {
		if canon.KindOf(element) >= canon.KindArray {
			containers = append(containers, element)
		} else if key := scalarKey(element); p.scalars[key] {
			found[key] = true
		}
	}
	if len(found) < len(p.scalars) {
		return false
	}
nested:
	for i := range p.nested {
		for _, element := range containers {
			if ctx.Err() == nil && p.nested[i].matches(ctx, element) {
				continue nested
			}
		}
		return false
	}
	return true
}
