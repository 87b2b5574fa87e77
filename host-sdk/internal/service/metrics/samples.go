package metrics

import (
	"sync"

	"github.com/tierhost/tierhost/host-sdk/internal/runner"
)

const keptSamples = 240

// A Sample is one of the latest sync calls.
type Sample struct {
	Op         string  `json:"op"`
	Millis     float64 `json:"duration_ms"`
	Failed     bool    `json:"failed"`
	Generation int     `json:"tier_generation"`
}

type samples struct {
	mu   sync.Mutex
	ring [keptSamples]Sample
	seen int
}

func (s *samples) add(run runner.Run) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.ring[s.seen%keptSamples] = Sample{run.Op, float64(run.Duration.Microseconds()) / 1000, run.Err != nil, run.TierGeneration}
	s.seen++
}

// Samples gives the latest calls, oldest first.
func (s *samples) Samples() []Sample {
	s.mu.Lock()
	defer s.mu.Unlock()
	latest := []Sample{}
	for i := max(0, s.seen-keptSamples); i < s.seen; i++ {
		latest = append(latest, s.ring[i%keptSamples])
	}
	return latest
}
