package broker

import (
	"slices"
	"strconv"

	"github.com/tierhost/tierhost/host-sdk/internal/userfile"
	"github.com/tierhost/tierhost/plugin"
	"github.com/tierhost/tierhost/records/canon"
)

// Arguments is a canonical JSON object. A null member is an absent one.
type Arguments []byte

func badRequest(format string, args ...any) error {
	return plugin.Errorf(plugin.CodeBadRequest, format, args...)
}

// Value gives null for an absent member.
func (a Arguments) Value(name string) []byte {
	if value := canon.Member(a, name); value != nil {
		return value
	}
	return []byte("null")
}

// String gives "" for an absent member.
func (a Arguments) String(name string) (string, error) {
	value := a.Value(name)
	text, ok := canon.String(value)
	if !ok && !canon.IsNull(value) {
		return "", badRequest("%s must be a string with no lone surrogate, not %.50s", name, value)
	}
	return text, nil
}

// Integer gives nil for an absent member, and the nearest int64 for one out of range.
func (a Arguments) Integer(name string) (*int64, error) {
	value := a.Value(name)
	if canon.IsNull(value) {
		return nil, nil
	}
	if canon.KindOf(value) != canon.KindNumber || !canon.ParseNumber(value).IsInteger() {
		return nil, badRequest("%s must be a whole number, not %.50s", name, value)
	}
	number, _ := strconv.ParseInt(canon.ParseNumber(value).String(), 10, 64)
	return &number, nil
}

// Object reads options, and refuses an unknown one: a misspelt version would otherwise be a blind write.
func (a Arguments) Object(name string, known ...string) (Arguments, error) {
	options := a.Value(name)
	if !canon.IsNull(options) && canon.KindOf(options) != canon.KindObject {
		return nil, badRequest("%s must be an object, such as {%s: ...}, not %.50s", name, known[0], options)
	}
	for key := range canon.Members(options) {
		if !slices.Contains(known, string(key)) {
			return nil, badRequest("unknown option %.50q; %s", key, userfile.Suggest(string(key), known))
		}
	}
	return options, nil
}
