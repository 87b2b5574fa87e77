package worker

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"sync"

	"github.com/tierhost/tierhost/plugin"
)

// Limits on the calls with ids that one run has in flight. The synchronous call does not count, so it always works.
const (
	maxCallsInFlight = 256
	maxBytesInFlight = 32 << 20 // Of arguments, unless the run's limit for one message is higher.
	// maxOpenCalls also counts refused calls whose refusal the worker has not read. Exceeding it ends the run.
	maxOpenCalls = 4096
)

var (
	callID = regexp.MustCompile(`^[1-9][0-9]{0,15}$`)

	errBusy = plugin.Errorf(plugin.CodeRateLimited,
		"an op may have %d host calls in flight, and their arguments together are limited too; "+
			"wait for some to finish, and read or cancel the answers that are open", maxCallsInFlight)
	errTooManyOpen = fmt.Errorf("the op started over %d host calls without waiting for any; at most %d may be in flight",
		maxOpenCalls, maxCallsInFlight)
)

// An openCall is a call with an id whose last frame has not been sent yet.
type openCall struct {
	id       string
	ctx      context.Context
	cancel   context.CancelFunc
	bytes    int
	refusal  error // If set, the call is answered with this, and never reaches the host.
	window   window
	returned chan struct{} // Closed once the host has finished with it.
}

// callTable holds the open calls of a run, and enforces the limits. Its zero value is ready to use.
type callTable struct {
	maxMessageBytes int

	mu       sync.Mutex
	byID     map[string]*openCall
	stopping []*openCall // The open calls that the worker has cancelled.
	inFlight int         // The open calls that were not refused.
	bytes    int         // The size of their arguments.
}

// open adds a call, which must later be closed even if it is refused. An error means that the run must end.
func (t *callTable) open(ctx context.Context, id string, bytes int, tooLong bool) (*openCall, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	call := &openCall{id: id, bytes: bytes, window: newWindow(), returned: make(chan struct{})}
	switch {
	case t.byID[id] != nil:
		return nil, errGarbage
	case len(t.byID) == maxOpenCalls:
		return nil, errTooManyOpen
	case tooLong:
		call.refusal = errArgsTooLong
	case t.inFlight == maxCallsInFlight, t.inFlight > 0 && t.bytes+bytes > max(maxBytesInFlight, t.maxMessageBytes):
		call.refusal = errBusy
	default:
		t.inFlight++
		t.bytes += bytes
	}
	if t.byID == nil {
		t.byID = map[string]*openCall{}
	}
	call.ctx, call.cancel = context.WithCancel(ctx)
	t.byID[id] = call
	return call, nil
}

// find returns the open call with that id, or nil.
func (t *callTable) find(id string) *openCall {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.byID[id]
}

// cancel ends a call's context, at the worker's request.
func (t *callTable) cancel(call *openCall) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if call.ctx.Err() == nil {
		t.stopping = append(t.stopping, call)
	}
	call.cancel()
}

// cancelled returns the calls that the worker has cancelled, and that are still open.
func (t *callTable) cancelled() []*openCall {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.Clone(t.stopping)
}

// close removes a call and ends its context.
func (t *callTable) close(call *openCall) {
	call.cancel()
	t.mu.Lock()
	defer t.mu.Unlock()
	delete(t.byID, call.id)
	t.stopping = slices.DeleteFunc(t.stopping, func(other *openCall) bool { return other == call })
	if call.refusal == nil {
		t.inFlight--
		t.bytes -= call.bytes
	}
}
