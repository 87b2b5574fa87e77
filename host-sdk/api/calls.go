package api

import (
	"encoding/json"

	"github.com/tierhost/tierhost/plugin"
)

// A CallRequest asks for a synchronous call.
type CallRequest struct {
	Op     string          `json:"op"`
	Input  json.RawMessage `json:"input,omitempty"`  // The default is null.
	Member string          `json:"member,omitempty"` // The default is "dev".
	// Cancellable kills the op if the caller goes away. Otherwise an op that has started runs to its end.
	// Over HTTP it is the query parameter cancellable=true.
	Cancellable bool `json:"-"`
}

// A CallResult is the outcome of a call that became a run, whether the op succeeded or failed.
type CallResult struct {
	DurationMS float64         `json:"duration_ms"`
	Error      *plugin.Error   `json:"error"`
	ID         string          `json:"id"`
	Logs       string          `json:"logs"`
	Result     json.RawMessage `json:"result"`
	Status     Status          `json:"status"`
}

// A CallSample describes one recent synchronous call, in the "calls" event.
type CallSample struct {
	Op             string  `json:"op"`
	DurationMS     float64 `json:"duration_ms"`
	Failed         bool    `json:"failed"`
	TierGeneration int     `json:"tier_generation"`
}
