package shape

import (
	"fmt"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
)

func TestExamplesFitTheirSchemas(t *testing.T) {
	for source, want := range map[string]string{
		`true`: `null`,
		`{"type": ["null", "string"], "minLength": 6}`:                                                                                                       `"textxx"`,
		`{"type": "string", "maxLength": 2}`:                                                                                                                 `"te"`,
		`{"type": "string", "format": "email"}`:                                                                                                              `"ada@example.com"`,
		`{"type": "string", "pattern": "^(cus|acct)_[0-9A-F]{4,}-\\d+$", "minLength": 14}`:                                                                   `"cus_11111-11111"`,
		`{"type": "integer", "exclusiveMinimum": 7, "multipleOf": 5}`:                                                                                        `10`,
		`{"type": "integer", "exclusiveMaximum": -3}`:                                                                                                        `-4`,
		`{"type": "number", "exclusiveMinimum": 0, "exclusiveMaximum": 1}`:                                                                                   `0.49999999999999994`,
		`{"enum": [12345678901234567890, "b"]}`:                                                                                                              `12345678901234567890`,
		`{"type": "array", "minItems": 2, "uniqueItems": true, "items": {"type": "integer"}}`:                                                                `[1,2]`,
		`{"prefixItems": [{"const": null}, {"type": "boolean"}], "items": false}`:                                                                            `[null,false]`,
		`{"required": ["a", "b"], "properties": {"a": {"examples": [7]}, "c": {"default": 8}, "d": {"type": "string"}}}`:                                     `{"a":7,"b":"text","c":8}`,
		`{"allOf": [{"required": ["a"], "properties": {"a": {"type": "integer"}}}, {"properties": {"a": {"minimum": 9}}}]}`:                                  `{"a":9}`,
		`{"required": ["kind"], "oneOf": [{"properties": {"kind": {"const": "x"}}}, {"properties": {"kind": {"const": "y"}}}]}`:                              `{"kind":"x"}`,
		`{"$ref": "#/$defs/a%20b", "$defs": {"a b": {"required": ["kids"], "properties": {"kids": {"type": "array", "items": {"$ref": "#/$defs/a%20b"}}}}}}`: `{"kids":[]}`,
		`{"$schema": "http://json-schema.org/draft-07/schema#", "type": "array", "items": [{"type": "string"}]}`:                                             `[]`,
	} {
		got := string(Example([]byte(source)))
		compiler := jsonschema.NewCompiler()
		document, _ := jsonschema.UnmarshalJSON(strings.NewReader(source))
		value, _ := jsonschema.UnmarshalJSON(strings.NewReader(got))
		_ = compiler.AddResource("schema.json", document)
		if err := compiler.MustCompile("schema.json").Validate(value); got != want || err != nil {
			t.Errorf("%s gave %s, %v; want %s", source, got, err, want)
		}
	}
}

func TestASchemaThatExpandsWithoutEndIsCutShort(t *testing.T) {
	var definitions []string
	for n := range 60 {
		definitions = append(definitions, fmt.Sprintf(
			`"%d": {"required": ["a", "b"], "properties": {"a": {"$ref": "#/$defs/%d"}, "b": {"$ref": "#/$defs/%[2]d"}}}`, n, n+1))
	}
	source := []byte(`{"$ref": "#/$defs/0", "$defs": {` + strings.Join(definitions, ",") + `, "60": {}}}`)
	var stub PythonStub
	stub.Define("deep", source)
	if size := len(Example(source)) + len(TypeScript(source, "")) + len(stub.String()); size > 5<<20 {
		t.Errorf("they have %d bytes", size)
	}
}
