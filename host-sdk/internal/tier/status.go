package tier

import (
	"context"
	"io"
	"slices"

	"github.com/tierhost/tierhost/host-sdk/internal/base/watch"
)

// The states of a tier.
const (
	StateReady    = "ready"    // It takes calls.
	StateStarting = "starting" // Calls wait for it.
	StateIdle     = "idle"     // The app does not need it.
	StateFailed   = "failed"   // Calls are refused.
)

// Status describes a tier.
type Status struct {
	Name           string `json:"name"`
	State          string `json:"state"`
	Generation     int    `json:"generation"`
	PID            int    `json:"pid"`
	SHA256         string `json:"sha256"`
	Runtime        string `json:"runtime"`
	RuntimeVersion string `json:"runtime_version"`
	Sandbox        string `json:"sandbox"`
	Error          string `json:"error"`
	Path           string `json:"path"`
	Needed         bool   `json:"needed"`
	Pool           int    `json:"pool"`
	Mode           string `json:"mode"`
}

type knownDigest struct {
	stamp  watch.Stamp
	digest string
}

// Statuses describes every tier that is installed or needed.
func (r *Registry) Statuses() []Status {
	dirs := r.searchPath()
	names := dirs.names()
	if needed := r.appTier(); needed != "" && !slices.Contains(names, needed) {
		names = append(names, needed)
		slices.Sort(names)
	}
	statuses := make([]Status, len(names))
	for i, name := range names {
		status := r.Status(name)
		if status.PID == 0 {
			status.Path = dirs.find(name)
			status.SHA256 = r.digestOf(status.Path)
		}
		if status.Path == "" && status.State == StateIdle {
			status.State, status.Error = StateFailed, r.explainMissing(name).Error()
		}
		status.Needed = name == r.appTier()
		statuses[i] = status
	}
	return statuses
}

// Status describes one tier, without a look at the disk.
func (r *Registry) Status(name string) Status {
	status := Status{Name: name, State: StateIdle}
	r.mu.Lock()
	s := r.supervisors[name]
	r.mu.Unlock()
	if s == nil {
		return status
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case s.current != nil && !s.current.exited():
		status = s.current.status()
	case s.failed:
		status.State = StateFailed
	case s.demand > 0 || r.appTier() == name:
		status.State = StateStarting
	}
	if status.Generation = s.count; s.problem() != nil {
		status.Error = s.problem().Error()
	}
	return status
}

func (g *generation) status() Status {
	return Status{
		Name: g.name, State: StateReady, Generation: g.number, PID: g.process.PID(), SHA256: g.digest, Path: g.spec.path,
		Runtime: g.info.Runtime, RuntimeVersion: g.info.RuntimeVersion, Sandbox: g.sandbox(), Mode: g.info.Mode, Pool: g.spec.settings.Pool,
	}
}

// digestOf hashes a binary that is not running, once for each change. It gives "" if it cannot.
func (r *Registry) digestOf(path string) string {
	stamp := watch.StampOf(path)
	if known, ok := r.digests.Load(path); ok && known.(knownDigest).stamp == stamp {
		return known.(knownDigest).digest
	}
	digest, err := hashBinary(path, io.Discard)
	if err != nil {
		return ""
	}
	r.digests.Store(path, knownDigest{stamp, digest})
	return digest
}

// Try starts a tier apart from any that serves, proves it and stops it again.
func (r *Registry) Try(ctx context.Context, name string) Status {
	dirs := r.searchPath()
	g := &generation{registry: r, name: name, number: 1, spec: spec{path: dirs.find(name), settings: r.settings().Tier(name)}, log: r.log}
	err := r.explainMissing(name)
	if g.spec.path != "" {
		err = g.start(ctx)
	}
	if err != nil {
		return Status{Name: name, State: StateFailed, Path: g.spec.path, SHA256: g.digest, Runtime: g.info.Runtime, RuntimeVersion: g.info.RuntimeVersion, Error: err.Error()}
	}
	defer g.stop()
	return g.status()
}
