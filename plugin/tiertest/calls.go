package tiertest

import (
	"encoding/json"
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/tierhost/tierhost/plugin"
)

var callCases = map[string]func(*testing.T, *session){
	"values come back as they went": func(t *testing.T, s *session) {
		for _, value := range []string{
			`null`, `""`, `[0,-2.5,9007199254740991,true,false,{},[]]`, `{"__proto__":{"a":"日本語 😀\n\u0000\"\\"}}`,
			`"` + strings.Repeat("é", 1<<18) + `"`,
		} {
			s.expect(t, "echo", value, value)
		}
		s.expect(t, "nothing", `1`, `null`)
	},
	"ctx has the fields that the host sent": func(t *testing.T, s *session) {
		s.expect(t, "context", `null`, `["ann","sync"]`)
	},
	"host calls are relayed": func(t *testing.T, s *session) {
		got, err := s.call(t.Context(), &host{answer: func(name string, args []byte) ([]byte, error) {
			return fmt.Appendf(nil, `{"args":%s,"name":%q}`, args, name), nil
		}}, "get", `"é"`)
		want := `{"args":{"collection":"notes","id":"é","scope":"global"},"name":"records_get"}`
		if err != nil || !sameJSON(got, want) {
			t.Errorf("got %s, %v; want %s", got, err, want)
		}
	},
	"a refusal is thrown with its code": func(t *testing.T, s *session) {
		got, err := s.call(t.Context(), &host{answer: func(string, []byte) ([]byte, error) {
			return nil, plugin.Errorf(plugin.CodeVersionConflict, "too late")
		}}, "get", `"a"`)
		want := `["version_conflict",409,"records_get failed [version_conflict 409]: too late"]`
		if err != nil || !sameJSON(got, want) {
			t.Errorf("got %s, %v; want %s", got, err, want)
		}
	},
	"all that is printed arrives, in order, before the result": func(t *testing.T, s *session) {
		for _, text := range []string{`{"@message":1} 日本語`, strings.Repeat("long ", 100_000)} {
			h := &host{}
			must(s.call(t.Context(), h, "print", string(must(json.Marshal(text))(t))))(t)
			if got := h.logs(); got != text+"\non stderr\n" {
				t.Errorf("the logs are %d bytes: %.100q", len(got), got)
			}
		}
	},
	"the call ends when the op returns": func(t *testing.T, s *session) {
		s.expect(t, "linger", `null`, `"done"`)
	},
	"nothing carries over, even with more callers than the pool has workers": func(t *testing.T, s *session) {
		var callers sync.WaitGroup
		var randoms sync.Map
		for range 4 * s.config.Pool {
			callers.Go(func() {
				var seen []any
				got, err := s.call(t.Context(), &host{}, "fresh", `null`)
				if err != nil || json.Unmarshal([]byte(got), &seen) != nil || len(seen) != 4 ||
					fmt.Sprint(seen[:3]) != "[1 false original]" {
					t.Errorf("got %s, %v", got, err)
				} else if _, repeated := randoms.LoadOrStore(seen[3], true); repeated {
					t.Errorf("two calls drew %v", seen[3])
				}
			})
		}
		callers.Wait()
	},
	"the missing exports are listed": func(t *testing.T, s *session) {
		call := plugin.Call{ProgramID: programID, Kind: plugin.KindExports, Input: []byte(`["echo","absent","toString"]`)}
		got, err := s.run(t.Context(), &host{}, call)
		if err != nil || !sameJSON(got, `["absent","toString"]`) {
			t.Errorf("got %s, %v", got, err)
		}
	},
}
