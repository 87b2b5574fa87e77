package broker

import (
	"testing"
	"time"

	"github.com/tierhost/tierhost/host-sdk/internal/app/config"
)

func TestTheCallRateIsPerMinute(t *testing.T) {
	now := time.Unix(1e9, 0)
	s := New(func() time.Time { return now }).Open(Caller{Settings: &config.Settings{Limits: config.Limits{BrokerCallsPerMinute: 2}}}, nil, nil, nil)
	for i, step := range []struct {
		after   time.Duration
		allowed bool
	}{{0, true}, {0, true}, {time.Minute - 1, false}, {1, true}, {0, true}, {0, false}} {
		if now = now.Add(step.after); (s.checkRate(Handler{}) == nil) != step.allowed {
			t.Errorf("call %d: allowed is not %v", i, step.allowed)
		}
	}
}
