package app

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"strconv"

	"github.com/tailscale/hujson"

	"github.com/tierhost/tierhost/host-sdk/internal/base/userfile"
	"github.com/tierhost/tierhost/plugin"
	"github.com/tierhost/tierhost/records/canon"
)

// document collects a manifest's problems while its values are read.
type document struct {
	text               []byte
	problems, warnings []plugin.Problem
}

// A node is a value in a document. Reading one that is absent or has the wrong type returns the zero value.
type node struct {
	doc    *document
	path   string
	name   string
	offset int                 // The position of its key, or of its parent if the value is absent.
	value  hujson.ValueTrimmed // nil if absent or null.
}

func (n node) line() int { return 1 + bytes.Count(n.doc.text[:n.offset], []byte("\n")) }

func (n node) problem(text, fix string) plugin.Problem {
	return plugin.Problem{File: ManifestName, Line: n.line(), Text: text, Fix: fix}
}

func (n node) fail(text, fix string) { n.doc.problems = append(n.doc.problems, n.problem(text, fix)) }
func (n node) warn(text, fix string) { n.doc.warnings = append(n.doc.warnings, n.problem(text, fix)) }

// is reports whether the node is present and has one of the kinds, which are hujson.Kind characters.
// A node of another kind is reported as a problem.
func (n node) is(kinds, wanted string) bool {
	if n.value == nil {
		return false
	}
	if !bytes.ContainsRune([]byte(kinds), rune(n.value.Kind())) {
		n.fail(cmp.Or(n.path, "the manifest")+" has the wrong type", "give "+wanted)
		return false
	}
	return true
}

func (n node) child(name string, offset int, value hujson.ValueTrimmed) node {
	path := name
	if n.path != "" {
		path = n.path + "." + name
	}
	if value != nil && value.Kind() == 'n' {
		value = nil
	}
	return node{n.doc, path, name, offset, value}
}

// members lists an object's members.
func (n node) members() (members []node) {
	if !n.is("{", "an object") {
		return nil
	}
	seen := map[string]bool{}
	for _, member := range n.value.(*hujson.Object).Members {
		child := n.child(member.Name.Value.(hujson.Literal).String(), member.Name.StartOffset, member.Value.Value)
		if seen[child.name] {
			child.fail(child.path+" is given twice", "remove one")
		}
		seen[child.name] = true
		members = append(members, child)
	}
	return members
}

// fields returns an object's members by name, with a node for every known name. It warns about unknown names.
func (n node) fields(known ...string) map[string]node {
	fields := n.openFields(known...)
	for _, member := range fields {
		if !slices.Contains(known, member.name) {
			member.warn(fmt.Sprintf("unknown key %q is ignored", member.path), userfile.Suggest(member.name, known))
		}
	}
	return fields
}

// openFields is like fields without the warnings, for an object in which other tools also have keys.
func (n node) openFields(known ...string) map[string]node {
	fields := map[string]node{}
	for _, name := range known {
		fields[name] = n.child(name, n.offset, nil)
	}
	for _, member := range n.members() {
		fields[member.name] = member
	}
	return fields
}

// require reports a problem if fields lacks name. It points at a key that may be a misspelling, if there is one.
func require(fields map[string]node, name, example string) node {
	wanted := fields[name]
	if wanted.value != nil {
		return wanted
	}
	for other, member := range fields {
		if other != name && userfile.Nearest(other, []string{name}) != "" {
			member.fail(fmt.Sprintf("%s is missing, and %q is not known", wanted.path, other),
				fmt.Sprintf("did you mean %q?", name))
			return wanted
		}
	}
	wanted.fail(wanted.path+" is missing", fmt.Sprintf("add %q: %s", name, example))
	return wanted
}

func (n node) string() string {
	if !n.is(`"`, "a string") {
		return ""
	}
	return n.value.(hujson.Literal).String()
}

func (n node) isString() bool { return n.value != nil && n.value.Kind() == '"' }

func (n node) bool() bool { return n.is("tf", "true or false") && n.value.Kind() == 't' }

func (n node) positive() int64 {
	if !n.is("0", "a whole number") {
		return 0
	}
	number := canon.ParseNumber(n.value.(hujson.Literal))
	value, err := strconv.ParseInt(number.String(), 10, 40)
	if err != nil || value < 1 {
		n.fail(fmt.Sprintf("%s is %.30s", n.path, n.value), "give a whole number from 1 up")
		return 0
	}
	return value
}

// elements lists an array's elements, none of which may be null.
func (n node) elements() (elements []node) {
	if !n.is("[", "a list") {
		return nil
	}
	for i, element := range n.value.(*hujson.Array).Elements {
		path := fmt.Sprintf("%s[%d]", n.path, i)
		elements = append(elements, node{n.doc, path, "", element.StartOffset, element.Value})
	}
	return elements
}

// strings returns an array of strings, and calls check on each.
func (n node) strings(check func(item node, text string)) (list []string) {
	for _, item := range n.elements() {
		if item.is(`"`, "a string") {
			check(item, item.string())
			list = append(list, item.string())
		}
	}
	return list
}

// checkedString returns a string, and calls check on it.
func (n node) checkedString(check func(item node, text string)) string {
	if n.isString() {
		check(n, n.string())
	}
	return n.string()
}

// json returns the node as standard JSON.
func (n node) json() []byte { return userfile.Standard(n.value) }

// oneOf returns a string that must be one of the choices. The first choice is the default.
func (n node) oneOf(choices ...string) string {
	if !n.is(`"`, "a string") {
		return choices[0]
	}
	if !slices.Contains(choices, n.string()) {
		n.fail(fmt.Sprintf("%s cannot be %.70q", n.path, n.string()), userfile.Suggest(n.string(), choices))
	}
	return n.string()
}
