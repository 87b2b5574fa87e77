package worker

import (
	"context"
	"errors"
	"strings"
	"testing"
	"testing/synctest"
)

func TestBackgroundCallsYieldButAreNotStarved(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		starts := make(chan struct{})
		p := newPool(2, &worker{}, func(ctx context.Context) (*worker, error) {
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
				if _, err := p.take(t.Context(), kind == 'b', func(bool) {}); err == nil {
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
