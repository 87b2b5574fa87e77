package worker

import (
	"context"
	"errors"
	"net"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"
)

func TestBackgroundCallsYieldButAreNotStarved(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		starts := make(chan struct{})
		p := newPool(2, maxGrowth, false, &worker{}, func(ctx context.Context) (*worker, error) {
			select {
			case <-starts:
				return &worker{}, nil
			case <-ctx.Done():
				return nil, errors.New("stopped")
			}
		})
		defer p.cancel()
		served := make(chan rune, 10)
		// The first background call leaves the one ready worker to the sync call after it.
		for _, kind := range "bsbsssss" {
			go func() {
				if _, err := p.take(t.Context(), kind == 'b', func() {}); err == nil {
					served <- kind
				}
			}()
			synctest.Wait()
		}
		var order strings.Builder
		for range 8 {
			starts <- struct{}{}
			synctest.Wait()
			for len(served) > 0 {
				order.WriteRune(<-served)
			}
		}
		if order.String() != "ssssbssb" {
			t.Errorf("they were served as %s", &order)
		}
	})
}

type gone struct{}

func (gone) kill()                    {}
func (gone) wait() syscall.WaitStatus { return 0 }

func TestThePoolGrowsUnderABurstAndShrinksWhenIdle(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		newWorker := func(context.Context) (*worker, error) {
			time.Sleep(time.Millisecond)
			return &worker{process: gone{}, channel: channel{UnixConn: &net.UnixConn{}}}, nil
		}
		first, _ := newWorker(t.Context())
		p := newPool(2, maxGrowth, false, first, newWorker)
		defer p.cancel()
		for range 20 {
			go func() { _, _ = p.take(t.Context(), false, func() {}) }()
		}
		for _, want := range []int{2 * maxGrowth, 2} {
			time.Sleep(shrinkAfter * 2 / 3)
			p.mu.Lock()
			if len(p.ready) != want {
				t.Errorf("%d are ready; want %d", len(p.ready), want)
			}
			p.mu.Unlock()
		}
	})
}
