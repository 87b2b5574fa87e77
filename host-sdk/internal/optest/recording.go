package optest

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"sync"

	"github.com/tierhost/tierhost/plugin"
	"github.com/tierhost/tierhost/records/canon"
)

// A recording answers a run's host calls from a list. Steps may run side by side, so each has its own turn.
type recording struct {
	mu     sync.Mutex
	calls  []HostCall
	byStep map[string][]int // What is left of each step's calls.
	fault  error
}

func newRecording(calls []HostCall) *recording {
	r := &recording{calls: calls, byStep: map[string][]int{}}
	for i, call := range calls {
		r.byStep[call.Step] = append(r.byStep[call.Step], i)
	}
	return r
}

func inStep(step string) string {
	if step == "" {
		return ""
	}
	return fmt.Sprintf(" in the step %q", step)
}

// withoutStep drops the step's number, which a replay may count otherwise, and the nulls that mean nothing.
func withoutStep(args []byte) json.RawMessage {
	members, _ := decode(args).(map[string]any)
	if options, ok := members["options"].(map[string]any); ok {
		if maps.DeleteFunc(options, func(_ string, value any) bool { return value == nil }); len(options) == 0 {
			delete(members, "options")
		}
	}
	delete(members, "step")
	return pretty(members)
}

func (r *recording) answer(step, name string, args []byte) ([]byte, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	left := r.byStep[step]
	if r.fault == nil && len(left) == 0 {
		r.fault = fmt.Errorf("it makes a host call%s that was not recorded: %s %.1000s", inStep(step), name, args)
	}
	if r.fault == nil {
		call := r.calls[left[0]]
		r.byStep[step] = left[1:]
		switch text := difference(withoutStep(call.Args), withoutStep(args)); {
		case call.Name != name:
			r.fault = fmt.Errorf("host call %d%s was %s, and is now %s %.1000s", left[0]+1, inStep(step), call.Name, name, args)
		case text != "":
			r.fault = fmt.Errorf("host call %d%s, %s, has other arguments:\n%s", left[0]+1, inStep(step), name, text)
		case call.Error != nil:
			return nil, call.Error
		default:
			return canon.Normalize([]byte(cmp.Or(string(call.Answer), "null")), maxDepth)
		}
	}
	return nil, plugin.Errorf(plugin.CodeConflict, "the run has left its recording")
}

// departure gives the first difference from the list. If the run is over, a call that it never made is one.
func (r *recording) departure(over bool) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	for i, call := range r.calls {
		if left := r.byStep[call.Step]; over && r.fault == nil && len(left) > 0 && left[0] == i {
			return fmt.Errorf("it no longer makes host call %d%s: %s", i+1, inStep(call.Step), call.Name)
		}
	}
	return r.fault
}
