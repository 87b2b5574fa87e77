package worker

import (
	"time"

	"github.com/tierhost/tierhost/plugin"
)

// Under load nearly every call waits a moment for a worker, and telling the host takes two round trips.
// So a wait that is short, and a small share of the op's time limit, counts as part of the op.
const (
	maxUnnoticed   = 50 * time.Millisecond
	unnoticedShare = 200
)

// A waitNotice tells the host of one call's wait, if that lasts long enough.
type waitNotice struct {
	host  plugin.Host
	after time.Duration
	timer *time.Timer
	told  chan struct{}
}

func (n *waitNotice) begin() {
	if n.timer == nil {
		n.told = make(chan struct{})
		n.timer = time.AfterFunc(n.after, func() {
			n.host.Waiting(true)
			close(n.told)
		})
	}
}

// end is called when the wait is over. A call that got no worker is left as waiting, so the host knows that it never began.
func (n *waitNotice) end(gotWorker bool) {
	switch {
	case n.timer == nil:
	case !n.timer.Stop():
		if <-n.told; gotWorker {
			n.host.Waiting(false)
		}
	case !gotWorker:
		n.host.Waiting(true)
	}
}
