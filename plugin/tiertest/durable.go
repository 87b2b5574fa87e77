package tiertest

import (
	"context"
	"encoding/json"
	"fmt"
	"reflect"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tierhost/tierhost/plugin"
)

// An exchange is a host call that a durable op must make, and the host's answer.
type exchange struct {
	name   string
	args   string // The call's arguments must contain these. A null member must be null or absent.
	answer string // JSON, or "!" and the code of an error.
}

// journalHost expects a list of host calls, in order. It sends two pieces before it answers a stream.
type journalHost struct {
	host
	t           *testing.T
	streamDelay time.Duration // How long a stream is silent before its first piece.

	callsMu  sync.Mutex
	expected []exchange
}

func (h *journalHost) Call(_ context.Context, name string, args []byte) ([]byte, error) {
	h.callsMu.Lock()
	defer h.callsMu.Unlock()
	var got, want any
	if len(h.expected) == 0 {
		h.t.Errorf("got the extra host call %s %s", name, args)
		return nil, errUnexpectedCall
	}
	next := h.expected[0]
	h.expected = h.expected[1:]
	parsed := json.Unmarshal(args, &got) == nil && json.Unmarshal([]byte(next.args), &want) == nil
	if name != next.name || !parsed || !containsJSON(got, want) {
		h.t.Errorf("got the host call %s %s; want %s %s", name, args, next.name, next.args)
		return nil, errUnexpectedCall
	}
	if code, isError := strings.CutPrefix(next.answer, "!"); isError {
		return nil, plugin.Errorf(plugin.Code(code), "refused")
	}
	return []byte(next.answer), nil
}

var errUnexpectedCall = plugin.Errorf(plugin.CodeInternal, "unexpected host call")

func (h *journalHost) Stream(ctx context.Context, name string, args []byte, send func([]byte) error) ([]byte, error) {
	time.Sleep(h.streamDelay)
	answer, err := h.Call(ctx, name, args)
	if err != nil {
		return nil, err
	}
	return answer, hostCall{send: send}.sendAll(2, `#`)
}

// containsJSON reports whether got equals want, apart from object members that want does not mention.
func containsJSON(got, want any) bool {
	wantObject, isObject := want.(map[string]any)
	gotObject, bothObjects := got.(map[string]any)
	if !isObject || !bothObjects {
		return reflect.DeepEqual(got, want)
	}
	for key, value := range wantObject {
		if !containsJSON(gotObject[key], value) {
			return false
		}
	}
	return true
}

// A durableCase is one activation of a durable op.
type durableCase struct {
	script      string // Without its outer brackets.
	calls       []exchange
	result      string // JSON, if the op must succeed.
	failure     string // Otherwise, some of its error's message.
	logs        string
	streamDelay time.Duration
}

func (c durableCase) run(t *testing.T, s scriptSession) {
	h := &journalHost{t: t, expected: c.calls, streamDelay: c.streamDelay}
	input := []byte(compact(t, "["+c.script+"]"))
	call := plugin.Call{ProgramID: programID, Kind: plugin.KindOp, Op: s.op, Input: input, Durable: true}
	got, err := s.run(t.Context(), h, call)
	if len(h.expected) > 0 {
		t.Errorf("the op did not make the host calls %v", h.expected)
	}
	if h.logs() != c.logs {
		t.Errorf("the op printed %q; want %q", h.logs(), c.logs)
	}
	if c.failure != "" {
		expectError(t, err, plugin.CodeUpstreamFailed, c.failure)
	} else if err != nil || !sameJSON(got, c.result) {
		t.Errorf("got %s, %v; want %s", got, err, c.result)
	}
}

const doPark = `{"do":"park"}`

func doRun(step int) string {
	return fmt.Sprintf(`{"do":"run","step":%d,"key":"k%[1]d","attempt":1}`, step)
}

func doReturn(order int, value string) string {
	return fmt.Sprintf(`{"do":"return","order":%d,"step":%[1]d,"value":%s}`, order, value)
}

func doThrow(order int, message string) string {
	return fmt.Sprintf(`{"do":"throw","order":%d,"error":{"name":"Error","message":%q}}`, order, message)
}

// behind marks an answer as one of a replay that has more of the journal to go through.
func behind(answer string) string { return `{"behind":true,` + answer[1:] }

func beginStep(name, answer string) exchange {
	return exchange{"step_begin", fmt.Sprintf(`{"name":%q,"step":null}`, name), answer}
}

func settle(state string) exchange {
	return exchange{"settle", fmt.Sprintf(`{"state":%q,"step":null}`, state), `{"do":"finish"}`}
}

var durableCases = map[string]func(*testing.T, scriptSession){
	"a step runs, and only the calls inside it name it": durableCase{
		script: `["step","a",[["current"],["call","inside"]]],["current"],["call","outside"]`,
		calls: []exchange{
			beginStep("a", doRun(7)),
			{"call", `{"name":"inside","step":7}`, `1`},
			{"step_end", `{"step":7,"value":[{"attempt":1,"key":"k7"},1],"error":null}`, doReturn(1, `"stored"`)},
			{"call", `{"name":"outside","step":null}`, `2`},
			settle("returned"),
		},
		result: `["stored",null,2]`,
	}.run,
	"a replay takes recorded outcomes and runs only the new step": durableCase{
		script: `["step","a",[["print","a"]]],["sleep","1h"],["wait","go"],["step","b",[["print","b"]]]`,
		calls: []exchange{
			beginStep("a", behind(doReturn(1, `"old"`))),
			{"sleep", `{"duration":"1h"}`, behind(doReturn(2, `null`))},
			{"wait", `{"name":"go"}`, doReturn(3, `{"by":"ann"}`)},
			beginStep("b", doRun(4)),
			{"step_end", `{"step":4,"value":[null]}`, doReturn(4, `"new"`)},
			settle("returned"),
		},
		result: `["old",null,{"by":"ann"},"new"]`,
		logs:   "b\n",
	}.run,
	"a sleep suspends the op": durableCase{
		script: `["print","before"],["sleep","1h"],["print","after"]`,
		calls:  []exchange{{"sleep", `{"duration":"1h"}`, doPark}, settle("parked")},
		result: `null`,
		logs:   "before\n",
	}.run,
	"a wait suspends the op": durableCase{
		script: `["wait","go"],["print","after"]`,
		calls:  []exchange{{"wait", `{"name":"go"}`, doPark}, settle("parked")},
		result: `null`,
	}.run,
	"a step that throws suspends the op until its retry": durableCase{
		script: `["step","a",[["throw","flaky"]]],["print","after"]`,
		calls: []exchange{
			beginStep("a", doRun(1)),
			{"step_end", `{"step":1,"value":null,"error":{"message":"flaky","terminal":false}}`, doPark},
			settle("parked"),
		},
		result: `null`,
	}.run,
	"a step whose result is refused fails permanently": durableCase{
		script: `["step","a",[]]`,
		calls: []exchange{
			beginStep("a", doRun(1)),
			{"step_end", `{"step":1,"value":[]}`, "!payload_too_large"},
			{"step_end", `{"step":1,"error":{"terminal":true}}`, doThrow(1, "too large")},
			settle("thrown"),
		},
		failure: "too large",
	}.run,
	"undos run as the host asks, for replayed steps too": durableCase{
		script: `["step","a",[],[["print","undo a"]]],["step","b",[],[["print","undo b"]]],["throw","on purpose"]`,
		calls: []exchange{
			{"step_begin", `{"name":"a","options":{"undo":true}}`, doReturn(1, `"A"`)},
			{"step_begin", `{"name":"b","options":{"undo":true}}`, doRun(2)},
			{"step_end", `{"step":2}`, doReturn(2, `"B"`)},
			{"settle", `{"state":"thrown"}`, `{"do":"run","undoes":2,"value":"B","step":3,"key":"k3","attempt":1}`},
			{"call", `{"name":"undone","args":"B","step":3}`, `null`},
			{"step_end", `{"step":3,"error":null}`, `null`},
			{"settle", `{"state":"thrown"}`, `{"do":"run","undoes":1,"value":"A","step":4,"key":"k4","attempt":1}`},
			{"call", `{"name":"undone","args":"A","step":4}`, `null`},
			{"step_end", `{"step":4,"error":null}`, `null`},
			settle("thrown"),
		},
		failure: "on purpose",
		logs:    "undo b\nundo a\n",
	}.run,
}

var durableStreamCases = map[string]func(*testing.T, scriptSession){
	"a stream inside a step names the step": durableCase{
		script: `["step","a",[["open","s"],["read","s"],["result","s"],["call","after"]]],["sleep","1h"]`,
		calls: []exchange{
			beginStep("a", doRun(1)),
			{"call", `{"name":"s","step":1}`, `"end"`},
			{"call", `{"name":"after","step":1}`, `2`},
			{"step_end", `{"step":1,"value":[null,[0,1],"end",2]}`, doReturn(1, `null`)},
			{"sleep", `{"step":null}`, doPark},
			settle("parked"),
		},
		result: `null`,
	}.run,
}

var parallelStepCases = map[string]func(*testing.T, scriptSession){
	"a replay delivers outcomes in their recorded order": durableCase{
		script: `["together",[["step","a",[]],["print","a"]],[["pause"],["step","b",[]],["print","b"]]]`,
		calls: []exchange{
			beginStep("a", behind(doReturn(2, `"A"`))), beginStep("b", doReturn(1, `"B"`)), settle("returned"),
		},
		result: `[[["A",null],[null,"B",null]]]`,
		logs:   "b\na\n",
	}.run,
	"steps side by side each name themselves, and finish before the op is suspended": durableCase{
		script: `["together",[["sleep","1h"]],
			[["step","a",[["pause"],["open","s"],["result","s"],["call","from a"]]]],
			[["step","b",[["call","from b"]]]]]`,
		calls: []exchange{
			{"sleep", `{}`, doPark},
			beginStep("a", doRun(2)),
			beginStep("b", doRun(3)),
			{"call", `{"name":"from b","step":3}`, `1`},
			{"step_end", `{"step":3,"value":[1]}`, doReturn(1, `null`)},
			{"call", `{"name":"s","step":2}`, `2`},
			{"call", `{"name":"from a","step":2}`, `3`},
			{"step_end", `{"step":2,"value":[null,null,2,3]}`, doReturn(2, `null`)},
			settle("parked"),
		},
		result: `null`,
	}.run,
	"an op that waits for a host call is not suspended": durableCase{
		script: `["together",[["sleep","1h"]],[["open","s"],["result","s"],["step","a",[]]]]`,
		// What is tested is that nothing happens meanwhile. A harness gives a mere timer two seconds.
		streamDelay: 2500 * time.Millisecond,
		calls: []exchange{
			{"sleep", `{}`, doPark},
			{"call", `{"name":"s","step":null}`, `"end"`},
			beginStep("a", doReturn(1, `null`)),
			settle("parked"),
		},
		result: `null`,
	}.run,
}
