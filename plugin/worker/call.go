package worker

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"sync"
	"time"

	"github.com/tierhost/tierhost/plugin"
)

// exitGrace lets a runtime that closes the channel on its way out get as far as its exit status.
const exitGrace = 250 * time.Millisecond

var (
	// errDiedIdle means that the call never reached the worker, so another may take it.
	errDiedIdle = errors.New("the worker died before its call")
	errHungUp   = errors.New("the worker hung up")

	// outOfMemory matches the last words of a runtime that could not allocate.
	outOfMemory = regexp.MustCompile(`(?i)out of memory|bad_alloc|cannot allocate memory|Fatal process OOM`)
	// denied matches the words for what the sandbox refuses.
	denied   = regexp.MustCompile(`\bEPERM\b|\bEACCES\b|Operation not permitted|Permission denied`)
	callName = regexp.MustCompile(`^[a-z][a-z_]{0,63}$`)
)

// run gives the worker its one call.
func (w *worker) run(ctx context.Context, call plugin.Call, host plugin.Host, memoryMB int) ([]byte, error) {
	defer context.AfterFunc(ctx, w.interrupt)()
	names, _ := json.Marshal(map[string]any{"kind": call.Kind, "op": call.Op, "durable": call.Durable}) // These always encode.
	sendErr := w.channel.send(verbRun, names[:len(names)-1],
		[]byte(`,"context":`), orElse(call.Context, "{}"), []byte(`,"input":`), orElse(call.Input, "null"), []byte("}"))
	if errors.Is(sendErr, errUndelivered) && ctx.Err() == nil {
		return nil, errDiedIdle
	}

	outputEnded := w.output.forward(host.Log)
	value, failure, err := w.relay(ctx, call.MaxMessageBytes, host)
	died := errors.Is(err, errHungUp) && ctx.Err() == nil
	if died {
		select {
		case <-outputEnded:
		case <-time.After(exitGrace):
		}
	}
	// A worker that has answered is killed as it is retired. Its death would keep a core busy while the answer needs it.
	if err != nil {
		w.process.kill()
	}
	w.output.finish(outputEnded, host.Log)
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
		failure.Message = fmt.Sprintf("out of memory (memory_mb is %d; raise it in plugin.toml): %s", memoryMB, failure.Message)
	case denied.MatchString(failure.Message):
		failure.Message += "\nAn op has no network but ctx.fetch and ctx.egress, starts no programs, changes no file modes or times, and reads only its copy of server/, its packages and read_paths."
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

// relay passes on host calls until the worker gives a result or reports a failure.
// It listens during a host call too, which may be that of a thread left behind.
func (w *worker) relay(ctx context.Context, limit int, host plugin.Host) ([]byte, *report, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var answering sync.WaitGroup
	for {
		verb, payload, err := w.channel.receive(limit)
		tooLong := errors.Is(err, errTooLong)
		name, args, _ := bytes.Cut(payload, []byte(" "))
		var failure report
		switch {
		case err != nil && !tooLong && !errors.Is(err, errGarbage):
			return nil, nil, errHungUp
		case verb == verbResult && tooLong:
			return nil, nil, plugin.Errorf(plugin.CodePayloadTooLarge, "the result is far over limits.body_bytes; return less, or raise the limit in plugin.toml")
		case verb == verbResult:
			return payload, nil, nil
		case verb == verbError && tooLong:
			return nil, &report{Message: fmt.Sprintf("the op failed with a very long error: %.1000s", payload)}, nil
		case verb == verbError && json.Unmarshal(payload, &failure) == nil:
			return nil, &failure, nil
		case verb == verbCall && callName.Match(name):
			answering.Wait()
			// If the answer cannot be sent, the next read fails too.
			answering.Go(func() { _ = w.answer(ctx, host, string(name), args, tooLong) })
		default:
			return nil, &report{Message: fmt.Sprintf(
				"the op wrote garbage to the host-call channel (%.40q); leave file descriptor 3 alone", verb+" "+string(name))}, nil
		}
	}
}

func (w *worker) answer(ctx context.Context, host plugin.Host, name string, args []byte, tooLong bool) error {
	refusal := plugin.Errorf(plugin.CodePayloadTooLarge, "its arguments are far over every size in [limits]; send less")
	if !tooLong {
		value, err := host.Call(ctx, name, args)
		if err == nil {
			return w.channel.send(verbResult, orElse(value, "null"))
		}
		refusal = plugin.AsError(err)
	}
	payload, _ := json.Marshal(map[string]any{ // Strings and numbers always encode.
		"code":    refusal.Code,
		"status":  refusal.Code.Status(),
		"message": fmt.Sprintf("%s failed [%s %d]: %s", name, refusal.Code, refusal.Code.Status(), refusal.Message),
	})
	return w.channel.send(verbError, payload)
}
