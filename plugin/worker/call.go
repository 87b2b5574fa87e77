package worker

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"time"

	"github.com/tierhost/tierhost/plugin"
)

// exitGrace is how long a runtime has to exit by itself after it closes the channel, so that we see its own status.
const exitGrace = 250 * time.Millisecond

var (
	// errDiedIdle means that the call never reached the worker, so another may take it.
	errDiedIdle = errors.New("the worker died before its call")
	errHungUp   = errors.New("the worker hung up")

	// outOfMemory matches what a runtime prints when it cannot allocate.
	outOfMemory = regexp.MustCompile(`(?i)out of memory|bad_alloc|cannot allocate memory|Fatal process OOM`)
)

// run gives the worker a call.
func (w *worker) run(ctx context.Context, call plugin.Call, host plugin.Host, memoryMB int) ([]byte, error) {
	w.hasEndedWell = false
	stopInterrupt := context.AfterFunc(ctx, w.interrupt)
	defer stopInterrupt()
	op, _ := json.Marshal(call.Op) // A string always encodes.
	sendErr := w.channel.send(verbRun,
		fmt.Appendf(nil, `{"durable":%t,"http":%t,"kind":%q,"op":%s`, call.Durable, call.RoutesHTTP, call.Kind, op),
		[]byte(`,"context":`), orElse(call.Context, "{}"),
		[]byte(`,"input":`), orElse(call.Input, "null"), []byte("}"))
	if errors.Is(sendErr, errUndelivered) && ctx.Err() == nil {
		return nil, errDiedIdle
	}

	outputEnded := w.output.forward(host.Log)
	value, failure, err := relayCalls(ctx, w.channel, host, call)
	died := errors.Is(err, errHungUp) && ctx.Err() == nil
	if died {
		select {
		case <-outputEnded:
		case <-time.After(exitGrace):
		}
	}
	// A worker that has answered is killed later, when it is retired: tearing it down now would delay the answer.
	if err != nil {
		w.process.kill()
	}
	w.output.finish(outputEnded, host.Log)
	w.hasEndedWell = err == nil && (failure == nil || !failure.OutOfMemory) && stopInterrupt()
	if died {
		failure, err = &report{
			Message:     "the op's process " + describe(w.process.wait()) + " before it returned",
			OutOfMemory: outOfMemory.Match(w.output.tail.text),
		}, nil
	}

	switch {
	case err != nil && ctx.Err() != nil:
		return nil, context.Cause(ctx)
	case failure == nil:
		return value, err
	case failure.OutOfMemory:
		failure.Message = fmt.Sprintf("out of memory (memory_mb is %d; raise it in plugin.toml): %s",
			memoryMB, failure.Message)
	default:
		failure.Message += explainRefusal(failure.Message)
	}
	coded := failure.asError()
	coded.Crashed = died
	return nil, coded
}

func orElse(value []byte, fallback string) []byte {
	if len(value) == 0 {
		return []byte(fallback)
	}
	return value
}
