package canon

import (
	"bytes"
	"encoding/json"
	"reflect"
	"strings"
	"testing"
	"unicode/utf8"
)

var canonical = map[string]string{
	` { "b" : [ 1 , 2 ] , "a" : { "z" : null , "y" : true } } `: `{"a":{"y":true,"z":null},"b":[1,2]}`,
	`{"a":1,"b":2,"a":3}`:                        `{"a":3,"b":2}`,
	`{"a":1,"\u0061":2}`:                         `{"a":2}`,
	`{"😀":1,"～":2,"é":3,"Z":4,"":5}`:             `{"":5,"Z":4,"é":3,"～":2,"😀":1}`,
	`{"#":1,"\"":2,"\n":3}`:                      `{"\n":3,"\"":2,"#":1}`,
	`{"\ud801":1,"\ud800":2}`:                    `{"\ud800":2,"\ud801":1}`,
	`{"__proto__":{"x":1}}`:                      `{"__proto__":{"x":1}}`,
	`"\u00e9\ud83d\ude00\/\u003c\u2028\u007f"`:   "\"é😀/<\u2028\x7f\"",
	`"\u0008\u000A\u001F\u0000\u0022\u005c"`:     `"\b\n\u001f\u0000\"\\"`,
	`"\uD83Dx\uDE00\ufffd"`:                      `"\ud83dx\ude00` + "\ufffd\"",
	`[1234567824702058496,1.0,-0,1E+2,0e999999]`: `[1234567824702058496,1.0,-0,1E+2,0e999999]`,
	`[1e999,1e-999]`:                             `[1e999,1e-999]`,
	`[[[]]]`:                                     `[[[]]]`,
}

func TestNormalize(t *testing.T) {
	for in, want := range canonical {
		if got, err := Normalize([]byte(in), 3); err != nil || string(got) != want {
			t.Errorf("Normalize(%s) = %s, %v; want %s", in, got, err, want)
		}
	}
}

func TestNormalizeRefuses(t *testing.T) {
	for in, want := range map[string]string{
		``: "the text ends", `{`: "the text ends", `[1,]`: "expected a value", `{"a":1,}`: "a key", `{'a':1}`: "a key",
		`[1 2]`: `"," or "]"`, `{"a" 1}`: `":"`, `1 x`: "expected the end", "1\x00": "expected the end", `01`: "expected the end",
		`-`: "a digit", `1.`: "a digit", `1e+`: "a digit", `nul`: "a value", `NaN`: "a value",
		"\"\xff\"": "not UTF-8", "\"\n\"": "control character", `"\x"`: "bad escape", `"\u12"`: "bad escape", `"\u+123"`: "bad escape", `"a`: "closing quote",
		`[[[[]]]]`: "json_depth", `{"a":{"a":{"a":{}}}}`: "json_depth",
		`1e1000`: "1,000 digits", `1e-1000`: "1,000 digits", `1e99999999999999999999`: "1,000 digits", strings.Repeat("9", 1001): "1,000 digits",
	} {
		if _, err := Normalize([]byte(in), 3); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("Normalize(%.30q) = %v; want an error about %s", in, err, want)
		}
	}
}

func TestPlainNumbers(t *testing.T) {
	for in, want := range map[string]string{
		"0": "0", "-0.0e5": "0", "1.0": "1", "100": "100", "1e2": "100", "-1.5e-10": "-0.00000000015", "12.3400": "12.34", "0.05e1": "0.5",
		"1234567824702058496": "1234567824702058496",
	} {
		if got := ParseNumber([]byte(in)).String(); got != want {
			t.Errorf("%s is %s in plain form; want %s", in, got, want)
		}
	}
}

func TestStorable(t *testing.T) {
	for value, want := range map[string]bool{`"\u0000"`: false, `{"\ud800":1}`: false, `"\\u0000"`: true, `"\u0001😀"`: true} {
		if got := Storable([]byte(value)); got != want {
			t.Errorf("Storable(%s) = %v", value, got)
		}
	}
}

func decode(text []byte) (value any) {
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	_ = decoder.Decode(&value)
	return value
}

// rebuild decodes canonical text with this package's own walkers.
func rebuild(value []byte) any {
	switch KindOf(value) {
	case KindObject:
		object := map[string]any{}
		for key, member := range Members(value) {
			object[string(key)] = rebuild(member)
		}
		return object
	case KindArray:
		array := []any{}
		for element := range Elements(value) {
			array = append(array, rebuild(element))
		}
		return array
	case KindString:
		text, _ := String(value)
		return text
	}
	return decode(value)
}

func FuzzNormalizeAgreesWithEncodingJSON(f *testing.F) {
	for in := range canonical {
		f.Add([]byte(in))
	}
	f.Fuzz(func(t *testing.T, in []byte) {
		out, err := Normalize(in, 10000)
		if err != nil {
			if json.Valid(in) && utf8.Valid(in) && !strings.Contains(err.Error(), "1,000 digits") {
				t.Fatalf("refused %q: %v", in, err)
			}
			return
		}
		if !json.Valid(in) {
			t.Fatalf("accepted %q", in)
		}
		if again, err := Normalize(out, 10000); err != nil || !bytes.Equal(again, out) {
			t.Fatalf("%q is not a fixed point: %q, %v", out, again, err)
		}
		// encoding/json replaces lone surrogates.
		if Storable(out) && !reflect.DeepEqual([]any{decode(in), decode(in)}, []any{decode(out), rebuild(out)}) {
			t.Fatalf("%q became %q", in, out)
		}
	})
}
