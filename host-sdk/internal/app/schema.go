package app

import (
	"bytes"
	"errors"
	"fmt"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"golang.org/x/text/language"
	"golang.org/x/text/message"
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
	compiler := jsonschema.NewCompiler()
	compiler.UseLoader(noLoader{})
	source, err := jsonschema.UnmarshalJSON(bytes.NewReader(n.json()))
	if err == nil {
		err = compiler.AddResource(schemaURL, source)
	}
	var compiled *jsonschema.Schema
	if err == nil {
		compiled, err = compiler.Compile(schemaURL)
	}
	if remote, ok := errors.AsType[*jsonschema.LoadURLError](err); ok {
		target := strings.TrimPrefix(remote.URL, "tierhost:///")
		n.fail(fmt.Sprintf("%s refers to %s, outside itself", n.path, target), "copy that schema into $defs")
	} else if invalid, ok := errors.AsType[*jsonschema.SchemaValidationError](err); ok {
		n.fail(describeViolations(n.path, invalid.Err), "correct the schema")
	} else if err != nil {
		n.fail(n.path+": "+strings.ReplaceAll(err.Error(), schemaURL, ""), "correct the schema")
	}
	if err != nil {
		return nil
	}
	return &Schema{compiled, n.json()}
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
