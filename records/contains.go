package records

import (
	"bytes"
	"context"

	"github.com/tierhost/tierhost/records/canon"
)

// A pattern is a filter, parsed once. It matches as the right side of PostgreSQL's jsonb @> does.
type pattern struct {
	kind    canon.Kind
	key     string          // Of a scalar.
	members []patternMember // Of an object, in key order.
	scalars map[string]bool // Of an array: the keys of its scalars.
	nested  []pattern       // Of an array: its other elements.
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

// matches gives up, with false, once ctx ends: arrays of objects take quadratic time.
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
