package tier

import (
	"cmp"
	"context"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/tierhost/tierhost/host-sdk/api"
	"github.com/tierhost/tierhost/host-sdk/internal/base/watch"
	"github.com/tierhost/tierhost/plugin"
)

// The states of a tier.
const (
	StateReady    = "ready"    // The tier accepts calls.
	StateStarting = "starting" // Calls wait for the tier.
	StateIdle     = "idle"     // The app does not need the tier.
	StateFailed   = "failed"   // Calls are refused.
)

const rewindsTimeout = time.Second

// Status describes a tier.
type Status = api.Tier

type cachedDigest struct {
	stamp  watch.Stamp
	digest string
}

// Statuses describes every tier that is installed or needed.
func (r *Registry) Statuses() []Status {
	dirs := r.searchPath()
	needed := r.appTiers()
	names := slices.Compact(slices.Sorted(slices.Values(slices.Concat(dirs.names(), needed))))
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
		if status.Mode == "rewind" {
			status.Rewinds = r.rewindsOf(name)
		}
		status.Needed = slices.Contains(needed, name)
		statuses[i] = status
	}
	return statuses
}

// generationOf returns a tier's current generation, or nil.
func (r *Registry) generationOf(name string) *generation {
	r.mu.Lock()
	s := r.supervisors[name]
	r.mu.Unlock()
	if s == nil {
		return nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.current
}

// ProgramProblems returns the faults that the tiers have found in the app's program, such as a syntax error.
func (r *Registry) ProgramProblems() (problems []plugin.Problem) {
	for _, name := range r.appTiers() {
		if g := r.generationOf(name); g != nil {
			for _, source := range r.sourcesFor(name) {
				problems = append(problems, g.programs.problemsOf(source)...)
			}
		}
	}
	return problems
}

// rewindsOf asks a tier for its counts. It returns nil if there is no quick answer.
func (r *Registry) rewindsOf(name string) *api.Rewinds {
	g := r.generationOf(name)
	if g == nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.Background(), rewindsTimeout)
	defer cancel()
	counts, err := g.process.Rewinds(ctx)
	if err != nil {
		return nil
	}
	rewinds := &api.Rewinds{Rewound: counts.Rewound, Reasons: []api.DiscardReason{}}
	for reason, calls := range counts.Discarded {
		rewinds.Discarded += calls
		rewinds.Reasons = append(rewinds.Reasons, api.DiscardReason{Reason: strings.ToValidUTF8(reason, "?"), Calls: calls})
	}
	slices.SortFunc(rewinds.Reasons, func(a, b api.DiscardReason) int {
		return cmp.Or(cmp.Compare(b.Calls, a.Calls), strings.Compare(a.Reason, b.Reason))
	})
	return rewinds
}

// AppStatuses describes the tiers that the app needs, without reading the disk.
func (r *Registry) AppStatuses() (statuses []Status) {
	for _, name := range r.appTiers() {
		statuses = append(statuses, r.Status(name))
	}
	return statuses
}

// Status describes one tier without reading the disk.
func (r *Registry) Status(name string) Status {
	r.mu.Lock()
	s := r.supervisors[name]
	r.mu.Unlock()
	if s == nil {
		return Status{Name: name, State: StateIdle}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.status()
}

// status is called with the lock held.
func (s *supervisor) status() Status {
	status := Status{Name: s.name, State: StateIdle}
	switch {
	case s.ready():
		status = s.current.status()
	case s.failed:
		status.State = StateFailed
	case s.needed():
		status.State = StateStarting
	}
	status.Generation = s.generations
	if problem := s.problem(); problem != nil {
		status.Error = problem.Error()
	}
	return status
}

func (g *generation) status() Status {
	return Status{
		Name: g.name, State: StateReady, Generation: g.number, PID: g.process.PID(),
		SHA256: g.digest, Path: g.spec.path, Runtime: g.info.Runtime, RuntimeVersion: g.info.RuntimeVersion,
		Sandbox: g.sandbox(), Mode: g.info.Mode, Pool: g.spec.settings.Pool,
	}
}

// digestOf returns the hash of a binary, or "" if it cannot be read. The hash is cached until the file changes.
func (r *Registry) digestOf(path string) string {
	stamp := watch.StampOf(path)
	if cached, ok := r.digests.Load(path); ok && cached.(cachedDigest).stamp == stamp {
		return cached.(cachedDigest).digest
	}
	digest, err := hashBinary(path, io.Discard)
	if err != nil {
		return ""
	}
	r.digests.Store(path, cachedDigest{stamp, digest})
	return digest
}

// Try starts a separate process of a tier, makes a test call, and stops the process again.
func (r *Registry) Try(ctx context.Context, name string) Status {
	g := r.newGeneration(name, 1, spec{path: r.searchPath().find(name), settings: r.settings().Tier(name)})
	err := r.explainMissing(name)
	if g.spec.path != "" {
		err = g.start(ctx)
	}
	if err != nil {
		return Status{
			Name: name, State: StateFailed, Path: g.spec.path, SHA256: g.digest,
			Runtime: g.info.Runtime, RuntimeVersion: g.info.RuntimeVersion, Error: err.Error(),
		}
	}
	defer g.stop()
	return g.status()
}

// Failed returns the name of one of the app's tiers that has failed, or "".
func (r *Registry) Failed() string {
	for _, status := range r.AppStatuses() {
		if status.State == StateFailed {
			return status.Name
		}
	}
	return ""
}
