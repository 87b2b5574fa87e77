package worker

import (
	"context"
	"maps"
	"sync"

	"github.com/tierhost/tierhost/plugin"
	"github.com/tierhost/tierhost/plugin/internal/rewind"
)

// A tally counts a tier's calls by what became of their processes.
type tally struct {
	mu     sync.Mutex
	counts plugin.Rewinds
}

// add counts a call. The reason is empty if its process was rewound.
func (t *tally) add(reason rewind.Reason) {
	t.mu.Lock()
	defer t.mu.Unlock()
	switch {
	case reason == "":
		t.counts.Rewound++
	case t.counts.Discarded == nil:
		t.counts.Discarded = map[string]uint64{string(reason): 1}
	default:
		t.counts.Discarded[string(reason)]++
	}
}

// Rewinds implements [plugin.Rewinder].
func (t *tier) Rewinds(context.Context) (plugin.Rewinds, error) {
	t.tally.mu.Lock()
	defer t.tally.mu.Unlock()
	return plugin.Rewinds{Rewound: t.tally.counts.Rewound, Discarded: maps.Clone(t.tally.counts.Discarded)}, nil
}
