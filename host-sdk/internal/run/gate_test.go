package run

import (
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tierhost/tierhost/host-sdk/internal/app/config"
)

func TestACallWaitsTenSecondsAtMost(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		settings := &config.Settings{Host: config.Host{MaxConcurrentRuns: 1, MaxQueuedRuns: 1}}
		g := &gate{settings: func() *config.Settings { return settings }}
		time.AfterFunc(10*time.Second-time.Millisecond, g.leave)
		for range 2 {
			if err := g.enter(t.Context()); err != nil {
				t.Fatal(err)
			}
		}
		start := time.Now()
		if err := g.enter(t.Context()); err == nil || !strings.Contains(err.Error(), "waited 10s") || time.Since(start) != 10*time.Second || len(g.queue) > 0 {
			t.Errorf("after %v: %v", time.Since(start), err)
		}
	})
}
