package web

import (
	"context"
	"encoding/base64"
	"errors"
	"io"
	"net/http"
	"sync/atomic"
	"time"
	"unicode/utf8"

	"github.com/tierhost/tierhost/host-sdk/internal/app/egress"
	"github.com/tierhost/tierhost/host-sdk/internal/broker"
	"github.com/tierhost/tierhost/host-sdk/internal/effect"
	"github.com/tierhost/tierhost/host-sdk/internal/secret"
	"github.com/tierhost/tierhost/plugin"
	"github.com/tierhost/tierhost/records/canon"
	"github.com/tierhost/tierhost/records/runs"
)

const (
	// pieceBytes is the most that one piece carries. An answer that is known to be no longer comes whole.
	pieceBytes = 64 << 10
	// maxKeptBytes is the longest streamed answer to a write that is kept for the later attempts of its step.
	maxKeptBytes = 4 << 20
	// finishGrace is how long the answer to a write is still read once the op has stopped listening. An op that
	// looks only at the status would otherwise leave its write in doubt.
	finishGrace = 250 * time.Millisecond
)

// A delivery passes an answer to an op's HTTP client: whole, or as a piece with the status and the headers that is
// followed by pieces of the body.
type delivery struct {
	*exchange
	call     *broker.Call
	streamed bool
	sendErr  error // Why the op takes no more pieces.
}

// send makes the request once.
func (d *delivery) send(ctx context.Context, key string) effect.Result {
	var grace atomic.Int64
	upstream, stop := context.WithCancel(context.WithoutCancel(ctx))
	defer stop()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(time.Duration(grace.Load()), stop) })()

	response, err := d.open(upstream, key)
	if err != nil {
		return d.failed(ctx, err)
	}
	defer response.Body.Close()
	d.call.KeepAlive()
	if d.isWrite {
		grace.Store(int64(finishGrace))
	}
	answer := headOf(response, d.masker)
	// A client may repeat a write as soon as it sees a failure, so the failure must be on record by then.
	isFailedWrite := d.isWrite && outcome(answer.Status).State != runs.Applied
	d.streamed = !isFailedWrite && (response.ContentLength < 0 || response.ContentLength > pieceBytes) && response.Body != http.NoBody
	body, isKept, err := d.read(response, answer)
	switch {
	case err != nil:
		return d.failed(ctx, err)
	case !isKept:
		return outcome(answer.Status)
	}
	setBody(&answer, body, true)
	return d.answered(answer)
}

// read masks the body as it arrives, and streams it if that was decided. It returns the body if that is needed later.
func (d *delivery) read(response *http.Response, head egress.Answer) (kept []byte, isKept bool, err error) {
	size := int64(pieceBytes)
	if d.streamed {
		piece, _ := broker.Encode(map[string]any{"status": head.Status, "headers": head.Headers}) // It has two levels.
		d.sendErr = d.call.Send(piece)
	} else if response.ContentLength >= 0 {
		size = min(size, response.ContentLength+1)
	}
	isKept = !d.streamed || d.isWrite && d.call.InStep()
	masker, buffer, limit := secret.Stream{Masker: d.masker}, make([]byte, size), d.settings.Limits.HTTPAnswerBytes
	for total, isLast := int64(0), false; !isLast; {
		n, err := response.Body.Read(buffer)
		total, isLast = total+int64(n), errors.Is(err, io.EOF)
		switch {
		case err != nil && !isLast:
			return nil, false, err
		case n > 0 && checkEncoding(response) != nil:
			return nil, false, checkEncoding(response)
		case total > limit:
			return nil, false, plugin.Errorf(plugin.CodePayloadTooLarge, "its answer is over limits.http_answer_bytes (%d)", limit)
		case d.sendErr != nil && !d.isWrite:
			return nil, false, d.sendErr
		}
		text := masker.Next(buffer[:n], isLast)
		d.pass(text)
		if isKept {
			kept = append(kept, text...)
		}
		if len(kept) > maxKeptBytes && !d.streamed {
			return kept, true, nil // The rest of an error page is not worth more memory.
		}
		if len(kept) > maxKeptBytes {
			kept, isKept = nil, false
		}
	}
	return kept, isKept, nil
}

// pass sends the next part of a streamed body to the op.
func (d *delivery) pass(text []byte) {
	switch {
	case !d.streamed || len(text) == 0 || d.sendErr != nil:
		d.call.KeepAlive()
	case len(text) < pieceBytes/4 && utf8.Valid(text): // Events stay readable in the run's record.
		d.sendErr = d.call.Send(append(canon.AppendString([]byte(`{"body":`), string(text)), '}'))
	default:
		d.sendErr = d.call.Send(append(base64.StdEncoding.AppendEncode([]byte(`{"body_b64":"`), text), `"}`...))
	}
}
