package app

import (
	"bytes"
	"errors"
	"fmt"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"golang.org/x/text/language"
	"golang.org/x/text/message"

	"github.com/tierhost/tierhost/host-sdk/internal/base/errcode"
	"github.com/tierhost/tierhost/plugin"
	"github.com/tierhost/tierhost/records/canon"
)

const (
	schemaURL     = "tierhost:///schema.json"
	maxViolations = 5
)

// A Schema is a compiled JSON Schema.
type Schema struct {
	compiled *jsonschema.Schema
	source   []byte
}

// Source returns the schema as JSON, or nil for a nil schema.
func (s *Schema) Source() []byte {
	if s == nil {
		return nil
	}
	return s.source
}

// noLoader keeps $ref from reaching files or the network.
type noLoader struct{}

func (noLoader) Load(string) (any, error) { return nil, errors.ErrUnsupported }

func compileSchema(n node) *Schema {
	if !n.is("{tf", "a JSON Schema") {
		return nil
	}
	schema, problem := newSchema(n.path, n.json())
	if problem != nil {
		n.fail(problem.Text, problem.Fix)
	}
	return schema
}

// newSchema compiles a schema, which a problem refers to as name.
func newSchema(name string, text []byte) (*Schema, *plugin.Problem) {
	compiler := jsonschema.NewCompiler()
	compiler.UseLoader(noLoader{})
	source, err := jsonschema.UnmarshalJSON(bytes.NewReader(text))
	if err == nil {
		err = compiler.AddResource(schemaURL, source)
	}
	var compiled *jsonschema.Schema
	if err == nil {
		compiled, err = compiler.Compile(schemaURL)
	}
	if err == nil {
		return &Schema{compiled, text}, nil
	}
	problem := &plugin.Problem{Text: name + ": " + strings.ReplaceAll(err.Error(), schemaURL, ""), Fix: "correct the schema"}
	if remote, ok := errors.AsType[*jsonschema.LoadURLError](err); ok {
		target := strings.TrimPrefix(remote.URL, "tierhost:///")
		problem.Text, problem.Fix = fmt.Sprintf("%s refers to %s, outside itself", name, target), "copy that schema into $defs"
	} else if invalid, ok := errors.AsType[*jsonschema.SchemaValidationError](err); ok {
		problem.Text = describeViolations(name, invalid.Err)
	}
	return nil, problem
}

// SchemaOption compiles a schema that an op has passed to a host call. It returns nil for null.
func SchemaOption(name string, text []byte) (*Schema, error) {
	if canon.IsNull(text) {
		return nil, nil
	}
	schema, problem := newSchema(name, text)
	if problem != nil {
		return nil, errcode.BadRequest("%s; %s", problem.Text, problem.Fix)
	}
	return schema, nil
}

// Check validates a value, which the error refers to as name. A nil schema allows anything.
func (s *Schema) Check(name string, value []byte) error {
	if s == nil {
		return nil
	}
	decoded, err := jsonschema.UnmarshalJSON(bytes.NewReader(value))
	if err != nil {
		return err
	}
	if err := s.compiled.Validate(decoded); err != nil {
		return errors.New(describeViolations(name, err))
	}
	return nil
}

func describeViolations(name string, err error) string {
	root, ok := errors.AsType[*jsonschema.ValidationError](err)
	if !ok {
		return err.Error()
	}
	printer := message.NewPrinter(language.English)
	var found []string
	var visit func(*jsonschema.ValidationError)
	visit = func(violation *jsonschema.ValidationError) {
		if len(violation.Causes) == 0 && len(found) < maxViolations {
			path := strings.Join(append([]string{name}, violation.InstanceLocation...), "/")
			found = append(found, fmt.Sprintf("%.200s: %.200s", path, violation.ErrorKind.LocalizedString(printer)))
		}
		for _, cause := range violation.Causes {
			visit(cause)
		}
	}
	visit(root)
	return strings.Join(found, ", and ")
}
