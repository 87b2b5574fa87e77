package broker

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tierhost/tierhost/host-sdk/internal/app"
	"github.com/tierhost/tierhost/host-sdk/internal/app/config"
	"github.com/tierhost/tierhost/host-sdk/internal/run/history"
	"github.com/tierhost/tierhost/plugin"
)

func TestAStreamsTimeoutBoundsEachSilence(t *testing.T) {
	for silence, wantPieces := range map[time.Duration]int{999 * time.Millisecond: 5, 1001 * time.Millisecond: 0} {
		synctest.Test(t, func(t *testing.T) {
			b := New(time.Now)
			b.Register(Handler{Name: "slow", Serve: func(ctx context.Context, call *Call) ([]byte, error) {
				for range 5 {
					select {
					case <-time.After(silence):
					case <-ctx.Done():
						return nil, ctx.Err()
					}
					if err := call.Send([]byte("1")); err != nil {
						return nil, err
					}
				}
				return []byte("null"), nil
			}})
			settings := &config.Settings{Limits: config.Limits{HostCallTimeout: 1000, BrokerCallsPerMinute: 1}}
			s := b.Open(Caller{Settings: settings, Manifest: &app.Manifest{Ops: map[string]*app.Op{"": {}}}}, nil, nil, history.NewTranscript(&settings.Limits))
			pieces := 0
			_, err := s.Call(t.Context(), "slow", []byte("{}"), func([]byte) error {
				pieces++
				time.Sleep(time.Hour) // A slow reader is not the handler's silence.
				return nil
			})
			timedOut := err != nil && plugin.AsError(err).Code == plugin.CodeDeadlineExceeded
			if pieces != wantPieces || timedOut != (wantPieces == 0) {
				t.Errorf("with silences of %v: %d pieces, %v", silence, pieces, err)
			}
		})
	}
}
