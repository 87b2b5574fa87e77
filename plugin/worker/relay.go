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

const (
	// flushTimeout bounds how long a caller waits for what an op's loggers still hold.
	flushTimeout = 3 * time.Second
	// answerMargin is the end of an op's time limit that is kept for its outcome to reach the host.
	answerMargin = 250 * time.Millisecond
)

var (
	callName = regexp.MustCompile(`^[a-z][a-z_]{0,63}$`)

	errArgsTooLong = plugin.Errorf(plugin.CodePayloadTooLarge,
		"its arguments are far over every size in [limits]; send less")
	errResultTooLong = plugin.Errorf(plugin.CodePayloadTooLarge,
		"the result is far over limits.body_bytes; return less, or raise the limit in plugin.toml")
)

// A relay passes the host calls of one run from its worker to the host, and the answers back.
//
// The goroutine that reads frames never writes one. A worker may be blocked in a write while it is not reading,
// and the two would then wait for each other.
type relay struct {
	ctx     context.Context // Ends with the run.
	channel channel
	host    plugin.Host

	syncCall sync.WaitGroup // The synchronous call, if one is in flight.
	calls    callTable      // The calls that have ids.
	flushing bool           // The worker has announced output after its outcome.
}

// relayCalls relays host calls until the worker sends a result or reports a failure. Calls that are still in
// flight then are cancelled.
func relayCalls(ctx context.Context, channel channel, host plugin.Host, call plugin.Call) ([]byte, *report, error) {
	started := time.Now()
	callsCtx, cancel := context.WithCancel(ctx)
	r := &relay{ctx: callsCtx, channel: channel, host: host, calls: callTable{maxMessageBytes: call.MaxMessageBytes}}
	value, failure, err := r.run(call.MaxMessageBytes)
	cancel()
	if r.flushing && err == nil {
		timeout := flushTimeout
		if call.TimeLimit > 0 {
			timeout = min(timeout, call.TimeLimit-time.Since(started)-min(answerMargin, call.TimeLimit/2))
		}
		awaitFlush(ctx, channel, timeout)
	}
	return value, failure, err
}

// awaitFlush gives a worker that has answered the time to write out its logs. Any frame ends that, as does its death.
func awaitFlush(ctx context.Context, channel channel, timeout time.Duration) {
	if channel.SetReadDeadline(time.Now().Add(timeout)) == nil && ctx.Err() == nil {
		if verb, _ := channel.receiveVerb(); verb == verbFlushed { // The outcome stands in any case.
			_, _ = channel.reader.ReadSlice('\n')
		}
	}
}

func (r *relay) run(limit int) ([]byte, *report, error) {
	for {
		verb, payload, err := r.channel.receive(limit)
		tooLong := errors.Is(err, errTooLong)
		var failure report
		switch {
		case errors.Is(err, errGarbage): // Reported below.
		case err != nil && !tooLong:
			return nil, nil, errHungUp
		case verb == verbResult && tooLong:
			return nil, nil, errResultTooLong
		case verb == verbResult:
			return payload, nil, nil
		case verb == verbError && tooLong:
			return nil, &report{Message: fmt.Sprintf("the op failed with a very long error: %.1000s", payload)}, nil
		case verb == verbError && json.Unmarshal(payload, &failure) == nil:
			return nil, &failure, nil
		case verb == verbFlushing:
			r.flushing, err = true, nil
		case verb == verbCall:
			err = r.startSyncCall(payload, tooLong)
		case verb == verbStart || verb == verbStream:
			err = r.startCall(payload, verb == verbStream, tooLong)
		case verb == verbAck || verb == verbCancel:
			err = r.controlCall(verb, payload)
		default:
			err = errGarbage
		}
		if errors.Is(err, errGarbage) {
			word, _ := cutWord(payload)
			err = fmt.Errorf("the op wrote garbage to the host-call channel (%.40q); leave file descriptor 3 alone",
				verb+" "+word)
		}
		if err != nil {
			return nil, &report{Message: err.Error()}, nil
		}
	}
}

// cutWord splits a payload at its first space.
func cutWord(payload []byte) (word string, rest []byte) {
	first, rest, _ := bytes.Cut(payload, []byte(" "))
	return string(first), rest
}

// startSyncCall handles a call frame. The call runs in its own goroutine, because another thread of the op may
// send frames meanwhile, including the result.
func (r *relay) startSyncCall(payload []byte, tooLong bool) error {
	name, args := cutWord(payload)
	if !callName.MatchString(name) {
		return errGarbage
	}
	r.syncCall.Wait()
	r.syncCall.Go(func() {
		var answer []byte
		var err error = errArgsTooLong
		if !tooLong {
			answer, err = r.host.Call(r.ctx, name, args)
		}
		r.channel.writing.Lock()
		defer r.channel.writing.Unlock()
		if err != nil {
			_ = r.write(r.ctx, verbError, encodeError(name, err))
		} else {
			_ = r.write(r.ctx, verbResult, orElse(answer, "null"))
		}
	})
	return nil
}

// startCall handles a start or a stream frame.
func (r *relay) startCall(payload []byte, streamed, tooLong bool) error {
	id, rest := cutWord(payload)
	name, args := cutWord(rest)
	if !callID.MatchString(id) || !callName.MatchString(name) {
		return errGarbage
	}
	call, err := r.calls.open(r.ctx, id, len(args), tooLong)
	if err != nil {
		return err
	}
	if call.refusal != nil {
		go r.finishCall(call, name, nil, call.refusal)
		return nil
	}
	cancelled := r.calls.cancelled()
	go func() {
		// A client that gives up on a write and repeats it must find the host's record of the first try.
		for _, earlier := range cancelled {
			<-earlier.returned
		}
		var answer []byte
		var err error
		if streamer, ok := r.host.(plugin.Streamer); ok && streamed {
			send := func(piece []byte) error { return r.sendPiece(call, piece) }
			answer, err = streamer.Stream(call.ctx, name, args, send)
		} else {
			answer, err = r.host.Call(call.ctx, name, args)
		}
		r.finishCall(call, name, answer, err)
	}()
	return nil
}

// controlCall handles an ack or a cancel frame. Either may cross the call's last frame, and is then ignored.
func (r *relay) controlCall(verb string, id []byte) error {
	if !callID.Match(id) {
		return errGarbage
	}
	switch call := r.calls.find(string(id)); {
	case call == nil:
	case verb == verbAck:
		call.window.release()
	default:
		r.calls.cancel(call)
	}
	return nil
}

func (r *relay) sendPiece(call *openCall, piece []byte) error {
	if err := call.window.reserve(call.ctx, len(piece)); err != nil {
		return err
	}
	r.channel.writing.Lock()
	defer r.channel.writing.Unlock()
	return r.write(call.ctx, verbPiece, []byte(call.id+" "), orElse(piece, "null"))
}

// finishCall sends a call's last frame. The call counts towards the limits until that frame is next to be
// written, so that answers cannot pile up, and no longer, so that a worker which has read it can start another.
func (r *relay) finishCall(call *openCall, name string, answer []byte, err error) {
	close(call.returned)
	r.channel.writing.Lock()
	defer r.channel.writing.Unlock()
	r.calls.close(call)
	if err != nil {
		_ = r.write(r.ctx, verbFail, []byte(call.id+" "), encodeError(name, err))
	} else {
		_ = r.write(r.ctx, verbDone, []byte(call.id+" "), orElse(answer, "null"))
	}
}

// write sends a frame unless ctx has ended. The caller holds r.channel.writing. The error may be ignored: if the channel
// is broken, the next read fails too.
func (r *relay) write(ctx context.Context, verb string, payload ...[]byte) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return r.channel.send(verb, payload...)
}

// encodeError makes the payload from which a harness builds a HostError.
func encodeError(name string, err error) []byte {
	coded := plugin.AsError(err)
	fields := map[string]any{
		"code":    coded.Code,
		"status":  coded.Code.Status(),
		"message": fmt.Sprintf("%s failed [%s %d]: %s", name, coded.Code, coded.Code.Status(), coded.Message),
	}
	if errors.Is(err, errBusy) {
		fields["busy"] = true
	}
	payload, _ := json.Marshal(fields) // Strings, numbers and booleans always encode.
	return payload
}
