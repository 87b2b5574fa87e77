package shape

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// A PythonStub collects the definitions of a .pyi file. The zero value is empty.
type PythonStub struct {
	text  strings.Builder
	names map[string]bool
}

const pythonImports = "from typing import Any, Literal\n\nfrom typing_extensions import Never, NotRequired, TypeAlias, TypedDict\n"

// String returns the imports and the definitions.
func (p *PythonStub) String() string { return pythonImports + p.text.String() }

var (
	nameWords     = regexp.MustCompile(`[A-Za-z0-9]+`)
	pythonLiteral = regexp.MustCompile(`^(-?\d+|"[^\\]*")$`)
	pythonScalars = map[string]string{"string": "str", "integer": "int", "number": "float", "boolean": "bool", "null": "None"}
)

// Define adds the type of a schema's values, under a name made of the words in label.
func (p *PythonStub) Define(label string, source []byte) {
	w, top := newWalk(source)
	name := className(label)
	if defined := p.typeOf(w, top, name); defined != name {
		fmt.Fprintf(&p.text, "\n%s: TypeAlias = %s\n", p.claim(name), defined)
	}
}

func className(label string) (name string) {
	for _, word := range nameWords.FindAllString(label, -1) {
		name += strings.ToUpper(word[:1]) + word[1:]
	}
	if name == "" || name[0] <= '9' {
		return "Op" + name
	}
	return name
}

// claim returns a name that is not taken yet.
func (p *PythonStub) claim(wanted string) string {
	if p.names == nil {
		p.names = map[string]bool{}
	}
	name := wanted
	for n := 2; p.names[name]; n++ {
		name = fmt.Sprint(wanted, n)
	}
	p.names[name] = true
	return name
}

// typeOf returns a type. An object with properties is defined first, under the given name.
func (p *PythonStub) typeOf(w *walk, s *schema, name string) string {
	return visit(w, s, "Any", func(s *schema) string {
		var choices []string
		switch {
		case s.allowsNothing:
			return "Never"
		case s.literals() != nil:
			for _, literal := range s.literals() {
				choices = append(choices, literalType(string(literal)))
			}
		case len(s.alternatives()) > 0:
			for i, alternative := range s.alternatives() {
				choices = append(choices, p.typeOf(w, s.with(alternative), fmt.Sprint(name, i+1)))
			}
		case len(s.types()) == 1:
			return p.typeOfType(w, s, s.types()[0], name)
		default:
			for _, kind := range s.types() {
				choices = append(choices, p.typeOfType(w, s, kind, name+"Value"))
			}
		}
		return union(choices, "Any")
	})
}

func literalType(literal string) string {
	if pythonLiteral.MatchString(literal) {
		return "Literal[" + literal + "]"
	}
	return cmp.Or(map[string]string{"true": "Literal[True]", "false": "Literal[False]", "null": "None"}[literal], "Any")
}

func (p *PythonStub) typeOfType(w *walk, s *schema, kind, name string) string {
	switch {
	case kind == "array" && s.PrefixItems != nil:
		return "list[Any]"
	case kind == "array":
		return "list[" + p.typeOf(w, s.Items, name+"Item") + "]"
	case kind != "object":
		return pythonScalars[kind]
	case len(s.propertyNames()) == 0:
		return "dict[str, " + p.typeOf(w, s.AdditionalProperties, name+"Value") + "]"
	}
	name = p.claim(name)
	var fields strings.Builder
	for _, key := range s.propertyNames() {
		field := p.typeOf(w, s.Properties[key], className(name+" "+key))
		if !slices.Contains(s.Required, key) {
			field = "NotRequired[" + field + "]"
		}
		fmt.Fprintf(&fields, "    %s: %s,\n", Quote(key), field)
	}
	fmt.Fprintf(&p.text, "\n%s = TypedDict(%[1]q, {\n%s})\n", name, &fields)
	return name
}
