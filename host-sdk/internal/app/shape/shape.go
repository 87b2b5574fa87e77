// Package shape derives things from the JSON Schemas of a manifest: an example value, and types for TypeScript and
// Python. It reads the common keywords, and takes a schema that it does not understand to allow anything.
package shape

import (
	"encoding/json"
	"maps"
	"net/url"
	"reflect"
	"slices"
	"strings"

	"github.com/tailscale/hujson"
)

// maxNodes bounds a walk, in which references could repeat a schema very often.
const maxNodes = 10_000

// A schema has the keywords that this package reads. A nil one allows anything.
type schema struct {
	Ref         string `json:"$ref"`
	Description string
	Type        typeList
	Const       json.RawMessage
	Default     json.RawMessage
	Enum        []json.RawMessage
	Examples    []json.RawMessage

	AllOf, AnyOf, OneOf []*schema

	Properties           map[string]*schema
	Required             []string
	AdditionalProperties *schema

	Items       *schema
	PrefixItems []*schema
	MinItems    int
	MaxItems    *int

	Format, Pattern string
	MinLength       int
	MaxLength       *int

	Minimum, ExclusiveMinimum, Maximum, ExclusiveMaximum, MultipleOf *float64

	allowsNothing bool
}

// UnmarshalJSON skips a keyword whose value has another form, as it may in an older draft.
func (s *schema) UnmarshalJSON(text []byte) error {
	type keywords schema
	_ = json.Unmarshal(text, (*keywords)(s))
	s.allowsNothing = string(text) == "false"
	return nil
}

type typeList []string

func (t *typeList) UnmarshalJSON(text []byte) error {
	var one string
	if json.Unmarshal(text, &one) == nil {
		*t = typeList{one}
		return nil
	}
	return json.Unmarshal(text, (*[]string)(t))
}

// types returns the types that a schema names, or else the one that its keywords imply.
func (s *schema) types() []string {
	switch {
	case len(s.Type) > 0:
		return s.Type
	case s.Properties != nil || s.Required != nil:
		return []string{"object"}
	case s.Items != nil || s.PrefixItems != nil:
		return []string{"array"}
	}
	return nil
}

func (s *schema) alternatives() []*schema { return slices.Concat(s.OneOf, s.AnyOf) }

// literals returns the only values that a schema allows, if it lists them.
func (s *schema) literals() []json.RawMessage {
	if s.Const != nil {
		return []json.RawMessage{s.Const}
	}
	return s.Enum
}

// A walk goes through one schema.
type walk struct {
	root     hujson.Value
	within   []string // The references that it is inside.
	numNodes int
}

func newWalk(source []byte) (*walk, *schema) {
	w := &walk{}
	var top *schema
	w.root, _ = hujson.Parse(source) // The manifest has checked it. If there is none, top stays nil.
	_ = json.Unmarshal(source, &top)
	return w, top
}

// visit calls use with a schema, after merging its reference and its allOf into it.
// It returns fallback for one that allows anything, that refers to itself, or that is past the walk's bound.
func visit[T any](w *walk, s *schema, fallback T, use func(*schema) T) T {
	defer func(depth int) { w.within = w.within[:depth] }(len(w.within))
	merged := &schema{}
	if s == nil || !w.mergeInto(merged, s) {
		return fallback
	}
	return use(merged)
}

func (w *walk) mergeInto(merged, s *schema) bool {
	if w.numNodes++; w.numNodes > maxNodes || slices.Contains(w.within, s.Ref) {
		return false
	}
	merged.add(s)
	parts := s.AllOf
	if target := w.resolve(s.Ref); target != nil {
		w.within, parts = append(w.within, s.Ref), append([]*schema{target}, parts...)
	}
	for _, part := range parts {
		if part != nil && !w.mergeInto(merged, part) {
			return false
		}
	}
	return true
}

func (w *walk) resolve(ref string) (target *schema) {
	fragment, isLocal := strings.CutPrefix(ref, "#")
	if pointer, err := url.PathUnescape(fragment); isLocal && err == nil {
		if found := w.root.Find(pointer); found != nil {
			_ = json.Unmarshal(found.Pack(), &target)
		}
	}
	return target
}

// add gives a schema the properties of another, and those of its keywords that it lacks.
func (s *schema) add(other *schema) {
	properties, required := maps.Clone(other.Properties), slices.Concat(s.Required, other.Required)
	for name, property := range s.Properties {
		if properties == nil {
			properties = map[string]*schema{}
		}
		properties[name] = &schema{Description: property.description(), AllOf: []*schema{property, properties[name]}}
	}
	own, theirs := reflect.ValueOf(s).Elem(), reflect.ValueOf(other).Elem()
	for i := range own.NumField() {
		if field := own.Field(i); field.CanSet() && field.IsZero() {
			field.Set(theirs.Field(i))
		}
	}
	s.Properties, s.Required, s.allowsNothing = properties, required, s.allowsNothing || other.allowsNothing
}

func (s *schema) description() string {
	if s == nil {
		return ""
	}
	return s.Description
}

// propertyNames returns, sorted, the names that a schema describes or requires.
func (s *schema) propertyNames() []string {
	return slices.Compact(slices.Sorted(slices.Values(slices.AppendSeq(slices.Clone(s.Required), maps.Keys(s.Properties)))))
}

// with returns one alternative together with the rest of the schema that lists it.
func (s *schema) with(alternative *schema) *schema {
	rest := *s
	rest.Ref, rest.AllOf, rest.OneOf, rest.AnyOf = "", nil, nil, nil
	return &schema{AllOf: []*schema{alternative, &rest}}
}
