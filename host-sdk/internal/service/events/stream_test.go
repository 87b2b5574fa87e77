package events

import (
	"context"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tierhost/tierhost/host-sdk/api"
	"github.com/tierhost/tierhost/host-sdk/internal/base/notify"
	"github.com/tierhost/tierhost/records/runs"
)

type noRuns struct{}

func (noRuns) List(runs.Filter) ([]api.RunSummary, string, error)  { return nil, "", nil }
func (noRuns) Changed(int64, int) ([]api.RunSummary, int64, error) { return nil, 0, nil }

// A counter is a hub with one topic. The tests run on synctest's clock, so their sleeps take no time.
type counter struct {
	*Hub
	changes      notify.Signal
	value, reads atomic.Int64
	duringRead   func()
}

func newCounter() *counter {
	c := &counter{duringRead: func() {}}
	c.Hub = NewHub(noRuns{}, Topics{"value": func() (any, error) {
		c.reads.Add(1)
		value := c.value.Load()
		c.duringRead()
		return value, nil
	}}, &c.changes)
	return c
}

func (c *counter) increment() {
	c.value.Add(1)
	c.changes.Notify()
}

// follow opens a stream, and returns a function that gives the data of its last event.
func (c *counter) follow(ctx context.Context) (last func() string) {
	var data atomic.Value
	go func() {
		_ = c.Stream(ctx, nil, "", func(batch []api.Event) error {
			for _, event := range batch {
				data.Store(string(event.Data))
			}
			return nil
		})
	}()
	synctest.Wait()
	return func() string { return data.Load().(string) }
}

func TestAnIdleStreamReadsOnlyAtHeartbeats(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newCounter()
		last := c.follow(t.Context())
		c.value.Store(7) // Nobody announces this.
		time.Sleep(heartbeatInterval - time.Millisecond)
		if reads := c.reads.Load(); reads != 1 {
			t.Errorf("%d reads before the heartbeat", reads)
		}
		time.Sleep(time.Second)
		if reads := c.reads.Load(); reads != 2 || last() != "7" {
			t.Errorf("after the heartbeat: %d reads, and the value %s", reads, last())
		}
	})
}

func TestEveryStreamSeesTheEndOfABurst(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newCounter()
		first := c.follow(t.Context())
		time.Sleep(refreshInterval / 3)
		second := c.follow(t.Context())
		for range 100 {
			time.Sleep(refreshInterval / 20)
			c.increment()
		}
		time.Sleep(2 * refreshInterval)
		synctest.Wait()
		if reads := c.reads.Load(); first() != "100" || second() != "100" || reads > 7 {
			t.Errorf("the streams ended at %s and %s, after %d reads", first(), second(), reads)
		}
	})
}

func TestAChangeDuringAReadIsNotMissed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newCounter()
		c.duringRead = func() {
			if c.value.Load() == 0 {
				c.increment()
			}
		}
		last := c.follow(t.Context())
		time.Sleep(2 * refreshInterval)
		if last() != "1" {
			t.Errorf("the last event is %s", last())
		}
	})
}
