package metrics

import (
	"sync"

	"github.com/tierhost/tierhost/host-sdk/api"
	"github.com/tierhost/tierhost/host-sdk/internal/run"
)

const keptSamples = 240

// samples keeps the latest synchronous calls.
type samples struct {
	mu   sync.Mutex
	ring [keptSamples]api.CallSample
	seen int
}

func (s *samples) add(run run.Result) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.ring[s.seen%keptSamples] = api.CallSample{
		Op:             run.Op,
		DurationMS:     float64(run.Duration.Microseconds()) / 1000,
		Failed:         run.Err != nil,
		TierGeneration: run.TierGeneration,
	}
	s.seen++
}

// Samples returns the latest calls, oldest first.
func (s *samples) Samples() []api.CallSample {
	s.mu.Lock()
	defer s.mu.Unlock()
	latest := []api.CallSample{}
	for i := max(0, s.seen-keptSamples); i < s.seen; i++ {
		latest = append(latest, s.ring[i%keptSamples])
	}
	return latest
}
