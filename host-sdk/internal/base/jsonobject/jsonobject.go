// Package jsonobject reads the members of a JSON object that an op or a caller sent, with errors that name them.
package jsonobject

import (
	"slices"
	"strconv"

	"github.com/tierhost/tierhost/host-sdk/internal/base/errcode"
	"github.com/tierhost/tierhost/host-sdk/internal/base/userfile"
	"github.com/tierhost/tierhost/records/canon"
)

// An Object is canonical JSON. A member that is null counts as absent.
type Object []byte

// Value returns null for an absent member.
func (o Object) Value(name string) []byte {
	if value := canon.Member(o, name); value != nil {
		return value
	}
	return []byte("null")
}

// String returns "" for an absent member.
func (o Object) String(name string) (string, error) {
	value := o.Value(name)
	text, ok := canon.String(value)
	switch {
	case ok || canon.IsNull(value):
		return text, nil
	case value[0] == '"':
		return "", errcode.BadRequest("%s must be a string with no lone surrogate, not %.50s", name, value)
	}
	return "", errcode.BadRequest("%s must be a string, not %.50s", name, value)
}

// Integer returns nil for an absent member, and the nearest int64 for one out of range.
func (o Object) Integer(name string) (*int64, error) {
	value := o.Value(name)
	if canon.IsNull(value) {
		return nil, nil
	}
	if canon.KindOf(value) != canon.KindNumber || !canon.ParseNumber(value).IsInteger() {
		return nil, errcode.BadRequest("%s must be a whole number, not %.50s", name, value)
	}
	number, _ := strconv.ParseInt(canon.ParseNumber(value).String(), 10, 64)
	return &number, nil
}

// Options returns a member that is an object of options. It refuses unknown ones, since a misspelt
// "version", for example, would turn a conditional write into an unconditional one.
func (o Object) Options(name string, known ...string) (Object, error) {
	options := o.Value(name)
	if !canon.IsNull(options) && canon.KindOf(options) != canon.KindObject {
		return nil, errcode.BadRequest("%s must be an object, such as {%s: ...}, not %.50s", name, known[0], options)
	}
	for key := range canon.Members(options) {
		if !slices.Contains(known, string(key)) {
			return nil, errcode.BadRequest("unknown option %.50q; %s", key, userfile.Suggest(string(key), known))
		}
	}
	return options, nil
}
