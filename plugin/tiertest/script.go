package tiertest

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/tierhost/tierhost/plugin"
)

// A Script names an op that runs scripts, and the optional groups of tests to run with it.
//
// The op's input is a script: a list of actions, each a list of a verb and its arguments. The op performs them in
// order, waiting for each, and returns the list of their values. An action with no value gives null, and one that
// throws a HostError gives "!" and the error's code. Arguments in brackets are optional.
//
//	call NAME [ARGS]   ctx.call(NAME, ARGS)
//	together SCRIPT... runs the scripts side by side, and gives the list of their results
//
// For Streams:
//
//	open NAME [ARGS]   ctx.stream(NAME, ARGS), which is remembered under NAME
//	first NAME         the next piece, after which it stops iterating
//	read NAME          the list of the remaining pieces, followed by "!" and the code if iteration throws
//	result NAME        the final answer
//	cancel NAME        cancels the call
//	pause              waits for a timer of one millisecond
//
// For Durable:
//
//	step NAME SCRIPT [UNDO]  a step that runs SCRIPT. Its undo runs UNDO, then calls "undone" with the step's result
//	current                  ctx.current_step
//	sleep DURATION           ctx.sleep(DURATION)
//	wait NAME                waits for the signal NAME
//	print TEXT               prints TEXT and a line end
//	throw MESSAGE            throws an error that is not a HostError
type Script struct {
	Op            string
	Streams       bool // ctx.stream works.
	Threads       bool // together uses threads, whose synchronous calls run side by side.
	Durable       bool // Durable ops work.
	ParallelSteps bool // Steps, sleeps and waits may run side by side. It needs Durable and Streams.
}

// A scriptSession runs scripts with one op.
type scriptSession struct {
	*session
	op string
}

func (script Script) runCases(t *testing.T, s *session) {
	for _, group := range []struct {
		enabled bool
		cases   map[string]func(*testing.T, scriptSession)
	}{
		{script.Streams, streamCases},
		{script.Streams, limitCases},
		{script.Threads, threadCases},
		{script.Durable, durableCases},
		{script.Durable && script.Streams, durableStreamCases},
		{script.ParallelSteps, parallelStepCases},
	} {
		if group.enabled {
			runCases(t, group.cases, scriptSession{s, script.Op})
		}
	}
}

// expectScript runs a script that must return want. Both are JSON lists without their outer brackets.
func (s scriptSession) expectScript(t *testing.T, h plugin.Host, script, want string) {
	t.Helper()
	got, err := s.call(t.Context(), h, s.op, compact(t, "["+script+"]"))
	if err != nil || !sameJSON(got, "["+want+"]") {
		t.Errorf("got %.500s, %v\nwant [%.500s]", got, err, want)
	}
}

func compact(t *testing.T, text string) string {
	t.Helper()
	return string(must(json.Marshal(json.RawMessage(text)))(t))
}

// repeat joins n copies of text with commas. In each, # stands for the number of the copy, from 0.
func repeat(n int, text string) string {
	copies := make([]string, n)
	for i := range copies {
		copies[i] = strings.ReplaceAll(text, "#", fmt.Sprint(i))
	}
	return strings.Join(copies, ",")
}

// A hostCall is one ctx.call or ctx.stream, as a test's handler sees it.
type hostCall struct {
	ctx  context.Context
	args json.RawMessage
	send func(piece []byte) error // It is nil unless the call is a stream.
}

// await waits for an event, or for the end of the call.
func (c hostCall) await(event <-chan struct{}) error {
	select {
	case <-event:
		return nil
	case <-c.ctx.Done():
		return c.ctx.Err()
	}
}

// sendAll sends n pieces, each with its number in place of #.
func (c hostCall) sendAll(n int, piece string) error {
	for i := range n {
		if err := c.send([]byte(strings.ReplaceAll(piece, "#", fmt.Sprint(i)))); err != nil {
			return err
		}
	}
	return nil
}

// A handler gives the final answer of a call, as JSON.
type handler func(hostCall) (string, error)

// handlers is a streaming host that answers ctx.call and ctx.stream by name. "a.1" goes to the handler "a".
type handlers map[string]handler

func (h handlers) Call(ctx context.Context, name string, args []byte) ([]byte, error) {
	return h.Stream(ctx, name, args, nil)
}

func (h handlers) Stream(ctx context.Context, name string, args []byte, send func([]byte) error) ([]byte, error) {
	var call struct {
		Name string
		Args json.RawMessage
	}
	err := json.Unmarshal(args, &call)
	key, _, _ := strings.Cut(call.Name, ".")
	if err != nil || name != "call" || h[key] == nil {
		return nil, fmt.Errorf("unexpected host call %s %.200s", name, args)
	}
	answer, err := h[key](hostCall{ctx, call.Args, send})
	return []byte(answer), err
}

func (handlers) Log([]byte)   {}
func (handlers) Waiting(bool) {}

func echoArgs(c hostCall) (string, error) { return string(c.args), nil }

// echoAfter answers with the arguments once the event has happened.
func echoAfter(event <-chan struct{}) handler {
	return func(c hostCall) (string, error) { return string(c.args), c.await(event) }
}

// trigger makes the event happen, and answers with null.
func trigger(event chan<- struct{}) handler {
	return func(hostCall) (string, error) {
		close(event)
		return `null`, nil
	}
}
