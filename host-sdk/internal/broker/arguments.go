package broker

import (
	"slices"
	"strconv"

	"github.com/tierhost/tierhost/host-sdk/internal/userfile"
	"github.com/tierhost/tierhost/plugin"
	"github.com/tierhost/tierhost/records/canon"
)

// arguments is a canonical JSON object. A null member is an absent one.
type arguments []byte

func badRequest(format string, args ...any) error {
	return plugin.Errorf(plugin.CodeBadRequest, format, args...)
}

func (a arguments) value(name string) []byte {
	if value := canon.Member(a, name); value != nil {
		return value
	}
	return []byte("null")
}

// string gives "" for an absent member.
func (a arguments) string(name string) (string, error) {
	value := a.value(name)
	text, ok := canon.String(value)
	if !ok && !canon.IsNull(value) {
		return "", badRequest("%s must be a string with no lone surrogate, not %.50s", name, value)
	}
	return text, nil
}

// integer gives nil for an absent member, and the nearest int64 for one out of range.
func (a arguments) integer(name string) (*int64, error) {
	value := a.value(name)
	if canon.IsNull(value) {
		return nil, nil
	}
	if canon.KindOf(value) != canon.KindNumber || !canon.ParseNumber(value).IsInteger() {
		return nil, badRequest("%s must be a whole number, not %.50s", name, value)
	}
	number, _ := strconv.ParseInt(canon.ParseNumber(value).String(), 10, 64)
	return &number, nil
}

// options refuses an unknown one: a misspelt version would otherwise be a blind write.
func (a arguments) options(known ...string) (arguments, error) {
	options := a.value("options")
	if !canon.IsNull(options) && canon.KindOf(options) != canon.KindObject {
		return nil, badRequest("the options must be an object, such as {%s: ...}, not %.50s", known[0], options)
	}
	for name := range canon.Members(options) {
		if !slices.Contains(known, string(name)) {
			return nil, badRequest("unknown option %.50q; %s", name, userfile.Suggest(string(name), known))
		}
	}
	return options, nil
}
