package model

import (
	"encoding/json"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/tierhost/tierhost/host-sdk/internal/app/egress"
	"github.com/tierhost/tierhost/internal/modeltest"
)

func TestNarrowingSchemas(t *testing.T) {
	for source, want := range map[string]string{
		`{"$schema": "x", "type": "object", "required": ["b", "a"], "properties": {"a": {"type": "string", "description": "A.", "minLength": 1}, "b": {"oneOf": [{"const": 1.0}, {"$ref": "#/$defs/c"}]}}, "$defs": {"c": {"type": "null"}}}`: `strict {"$defs":{"c":{"type":"null"}},"additionalProperties":false,"properties":{"b":{"anyOf":[{"const":1.0},{"$ref":"#/$defs/c"}]},"a":{"description":"A.\n\n{minLength: 1}","type":"string"}},"required":["b","a"],"type":"object"}`,
		`{"type": "object", "properties": {"minimum": {"type": "array", "items": {"type": "number"}}}}`:                                                                                                                                       `{"additionalProperties":false,"properties":{"minimum":{"items":{"type":"number"},"type":"array"}},"type":"object"}`,

		`{}`: "", `true`: "", `{"type": "string"}`: "", `{"type": "object"}`: "",
		`{"type": "object", "properties": {}, "required": ["a"]}`:                          "",
		`{"type": "object", "properties": {}, "additionalProperties": true}`:               "",
		`{"type": "object", "properties": {}, "patternProperties": {"a": {}}}`:             "",
		`{"type": "object", "properties": {}, "allOf": [{}]}`:                              "",
		`{"type": "object", "properties": {"a": {"$ref": "#", "type": "object"}}}`:         "",
		`{"type": "object", "properties": {"a": {}}}`:                                      "",
		`{"type": "object", "properties": {"a": {"type": "array"}}}`:                       "",
		`{"type": "object", "properties": {}, "additionalProperties": {"type": "string"}}`: "",
	} {
		got := ""
		if n, fits := narrowSchema([]byte(source)); fits {
			text, _ := json.Marshal(n.schema)
			got = map[bool]string{false: "strict "}[n.hasOptional] + string(text)
		}
		if got != want {
			t.Errorf("%s gave\n%s", source, got)
		}
	}
}

func streamOf(m *Model) string {
	var service modeltest.Service
	service.Will(modeltest.Turn{Thinking: "Hm.", Text: "Looking.", Calls: []modeltest.Call{{Name: "find", Arguments: `{"a": 1}`}}})
	recorder := httptest.NewRecorder()
	service.ServeHTTP(recorder, httptest.NewRequest("POST", formats[m.API].path(m), nil))
	return recorder.Body.String()
}

func modelsOf(apis []string) (all []*Model) {
	for _, name := range apis {
		all = append(all, &Model{API: name, Connection: new(egress.Connection)})
	}
	return all
}

// Wherever a stream ends, it gives the whole answer or none that could pass for it.
func TestEveryEndOfAStream(t *testing.T) {
	for _, m := range modelsOf(modeltest.TextAPIs) {
		stream := strings.ReplaceAll(": a comment\n\n"+streamOf(m), "\n", "\r\n")
		for end := len(stream); end >= 0; end-- {
			answer, err := m.Decode(&Request{}, "text/event-stream", strings.NewReader(stream[:end]), func(string) {})
			isWhole := answer.Text == "Looking." && len(answer.ToolCalls) == 1 && answer.StopReason == ToolUse
			if err == nil && !isWhole || end == len(stream) && (err != nil || answer.Usage.OutputTokens != modeltest.OutputTokens) {
				t.Fatalf("%s, after %d bytes: %+v, %v", m.API, end, answer, err)
			}
		}
	}
}

// An answer that is accepted can go back to its model.
func FuzzAnswers(f *testing.F) {
	for _, m := range modelsOf(modeltest.TextAPIs) {
		f.Add(streamOf(m), true)
	}
	f.Add(`{"content": [null, {"type": "tool_use"}], "output": [null], "choices": [{"message": {"tool_calls": [null]}}], "data": [{}]}`, false)
	f.Fuzz(func(t *testing.T, body string, isStream bool) {
		for _, m := range modelsOf(APIs()) {
			answer, err := m.Decode(&Request{}, map[bool]string{true: "text/event-stream"}[isStream], strings.NewReader(body), func(string) {})
			if err != nil {
				continue
			}
			if _, err := m.Encode(&Request{Messages: []Message{{Role: Assistant, Native: answer.Native}}}); err != nil {
				t.Errorf("%s: %v", m.API, err)
			}
		}
	})
}
