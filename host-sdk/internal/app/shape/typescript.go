package shape

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
)

// TypeScript returns the type of a schema's values. Its lines after the first begin with indent.
func TypeScript(source []byte, indent string) string {
	w, top := newWalk(source)
	return w.typeScript(top, indent)
}

func (w *walk) typeScript(s *schema, indent string) string {
	return visit(w, s, "any", func(s *schema) string {
		var choices []string
		switch {
		case s.allowsNothing:
			return "never"
		case s.literals() != nil:
			for _, literal := range s.literals() {
				choices = append(choices, string(literal))
			}
		case len(s.alternatives()) > 0:
			for _, alternative := range s.alternatives() {
				choices = append(choices, w.typeScript(s.with(alternative), indent))
			}
		default:
			for _, name := range s.types() {
				choices = append(choices, w.typeScriptOfType(s, name, indent))
			}
		}
		return union(choices, "any")
	})
}

func union(choices []string, ifNone string) string {
	if len(choices) == 0 {
		return ifNone
	}
	return strings.Join(slices.Compact(choices), " | ")
}

func (w *walk) typeScriptOfType(s *schema, name, indent string) string {
	switch {
	case name == "integer":
		return "number"
	case name == "array" && s.PrefixItems != nil:
		return "any[]"
	case name == "array":
		return "Array<" + w.typeScript(s.Items, indent) + ">"
	case name != "object":
		return name
	case len(s.propertyNames()) == 0:
		return "Record<string, " + w.typeScript(s.AdditionalProperties, indent) + ">"
	}
	var text strings.Builder
	inner := indent + "  "
	for _, name := range s.propertyNames() {
		mark, property := "?", s.Properties[name]
		if slices.Contains(s.Required, name) {
			mark = ""
		}
		fmt.Fprintf(&text, "%s%s%s%s: %s;\n", JSDoc(property.description(), inner), inner, Quote(name), mark, w.typeScript(property, inner))
	}
	return "{\n" + text.String() + indent + "}"
}

// JSDoc returns a description as a line of comment, or "" if it is empty.
func JSDoc(description, indent string) string {
	if description == "" {
		return ""
	}
	return indent + "/** " + strings.ReplaceAll(strings.Join(strings.Fields(description), " "), "*/", "* /") + " */\n"
}

// Quote returns a string literal that is valid in both TypeScript and Python.
func Quote(text string) string {
	quoted, _ := json.Marshal(text) // A string always encodes.
	return string(quoted)
}
