package userfile

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/tailscale/hujson"

	"github.com/tierhost/tierhost/internal/usertext"
	"github.com/tierhost/tierhost/plugin"
	"github.com/tierhost/tierhost/records/canon"
)

// ParseJSON reads JSON that may have comments and trailing commas. Problems refer to the file as name.
func ParseJSON(text []byte, name string) (hujson.Value, *plugin.Problem) {
	parsed, problem := usertext.ParseJSON(text, name)
	if problem != nil {
		return parsed, problem
	}
	// The canonical parser enforces the limits on numbers and depth.
	if _, err := canon.Normalize(Standard(parsed.Value), 1000); err != nil {
		problem = &plugin.Problem{File: name, Text: err.Error(), Fix: "correct the JSON"}
		if limit, ok := errors.AsType[*canon.Error](err); ok {
			problem.Text = limit.Reason
		}
	}
	return parsed, problem
}

// Standard returns a value as standard JSON.
func Standard(value hujson.ValueTrimmed) []byte {
	clone := hujson.Value{Value: value}.Clone()
	clone.Minimize()
	return clone.Pack()
}

// DecodeJSON decodes what [ParseJSON] accepts into a struct. It rejects unknown and duplicate keys.
func DecodeJSON(text []byte, name string, into any) *plugin.Problem {
	parsed, problem := ParseJSON(text, name)
	if problem != nil {
		return problem
	}
	at := func(offset int, what, fix string) *plugin.Problem {
		line := 1 + bytes.Count(text[:min(offset, len(text))], []byte("\n"))
		return &plugin.Problem{File: name, Line: line, Text: what, Fix: fix}
	}
	if key, known := unknownKey(parsed, reflect.TypeOf(into)); key != nil {
		unknown := key.Value.(hujson.Literal).String()
		if known == nil {
			return at(key.StartOffset, fmt.Sprintf("%q is given twice", unknown), "remove one")
		}
		return at(key.StartOffset, fmt.Sprintf("unknown key %.70q", unknown), Suggest(unknown, known))
	}
	parsed = parsed.Clone()
	parsed.Standardize() // This preserves byte offsets.
	err := json.Unmarshal(parsed.Pack(), into)
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		wanted := map[reflect.Kind]string{
			reflect.Struct: "an object", reflect.Slice: "a list",
			reflect.String: "a string", reflect.Bool: "true or false",
		}
		return at(int(wrong.Offset), cmp.Or(wrong.Field, "the file")+" has the wrong type",
			"give "+cmp.Or(wanted[wrong.Type.Kind()], "a whole number"))
	}
	if err != nil {
		return &plugin.Problem{File: name, Text: err.Error()}
	}
	return nil
}

// unknownKey returns the first key for which t has no field, and the keys that are valid there.
// It also returns a duplicate key, for which known is nil.
func unknownKey(value hujson.Value, t reflect.Type) (key *hujson.Value, known []string) {
	object, isObject := value.Value.(*hujson.Object)
	array, isArray := value.Value.(*hujson.Array)
	switch {
	case t.Kind() == reflect.Pointer:
		return unknownKey(value, t.Elem())
	case t.Kind() == reflect.Slice && isArray:
		for i := 0; i < len(array.Elements) && key == nil; i++ {
			key, known = unknownKey(array.Elements[i], t.Elem())
		}
	case t.Kind() == reflect.Struct && isObject:
		fields, seen := map[string]reflect.Type{}, map[string]bool{}
		for field := range t.Fields() {
			if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); name != "-" {
				fields[name] = field.Type
			}
		}
		for i := 0; i < len(object.Members) && key == nil; i++ {
			member := &object.Members[i]
			name := member.Name.Value.(hujson.Literal).String()
			if seen[name] {
				return &member.Name, nil
			}
			field := fields[name]
			seen[name] = true
			if field == nil {
				return &member.Name, slices.Collect(maps.Keys(fields))
			}
			key, known = unknownKey(member.Value, field)
		}
	}
	return key, known
}
