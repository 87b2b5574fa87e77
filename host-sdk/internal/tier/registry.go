// Package tier finds tiers, keeps the ones that are needed running, and
// swaps them while calls are flowing.
package tier

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"

	"github.com/hashicorp/go-hclog"

	"github.com/tierhost/tierhost/host-sdk/internal/app"
	"github.com/tierhost/tierhost/host-sdk/internal/app/config"
	"github.com/tierhost/tierhost/host-sdk/internal/parity"
	"github.com/tierhost/tierhost/host-sdk/internal/tier/scratch"
	"github.com/tierhost/tierhost/plugin"
)

// ErrClosed is the answer of a host that is stopping.
var ErrClosed = plugin.Errorf(plugin.CodeUnavailable, "the host is shutting down")

// A Registry owns the tiers of one host.
type Registry struct {
	at       app.Location
	state    func() *app.State
	hostDirs []string
	scratch  *scratch.Dir
	log      hclog.Logger

	ctx        context.Context
	cancel     context.CancelFunc
	background sync.WaitGroup
	digests    sync.Map // Path to knownDigest.

	mu          sync.Mutex
	supervisors map[string]*supervisor
}

// New returns a registry that has started no tier yet. state gives the app as
// it was last read, and hostDirs is as from [HostDirs].
func New(at app.Location, state func() *app.State, hostDirs []string, log hclog.Logger) (*Registry, error) {
	dir, err := scratch.New()
	if err != nil {
		return nil, err
	}
	r := &Registry{at: at, state: state, hostDirs: hostDirs, scratch: dir, log: log, supervisors: map[string]*supervisor{}}
	r.ctx, r.cancel = context.WithCancel(context.Background())
	return r, nil
}

func (r *Registry) settings() *config.Settings { return r.state().Settings }
func (r *Registry) appTier() string            { return r.state().Manifest.Language }

func (r *Registry) searchPath() searchPath {
	return slices.Concat(r.settings().Host.PluginDirs, r.hostDirs)
}

// ScratchDir is a private folder that no op can read, and that goes when the registry closes.
func (r *Registry) ScratchDir() string { return r.scratch.Path }

// Installed lists the names of the tiers that can be found.
func (r *Registry) Installed() []string { return r.searchPath().names() }

// sourceFor gives the app's program, if it is for that tier and could be read.
func (r *Registry) sourceFor(tier string) (Source, bool) {
	state := r.state()
	if state.Manifest.Language != tier || state.Program.Err != nil {
		return Source{}, false
	}
	return Source{Program: state.Program, Parity: parity.Of(state.Settings).RestrictsProgram()}, true
}

func (r *Registry) supervisor(name string) *supervisor {
	r.mu.Lock()
	defer r.mu.Unlock()
	s := r.supervisors[name]
	if s == nil {
		s = &supervisor{registry: r, name: name, wake: make(chan struct{}, 1), changed: make(chan struct{})}
		if r.supervisors[name] = s; r.ctx.Err() == nil {
			r.background.Go(func() { s.run(r.ctx) })
		}
	}
	return s
}

// A Lease holds a generation and a loaded program for one call, whatever is swapped or saved meanwhile.
type Lease struct {
	supervisor *supervisor
	generation *generation
	program    *program
}

// lease takes the current generation. If there is none it waits for one, unless the tier has failed.
func (s *supervisor) lease(ctx context.Context) (*Lease, error) {
	lease := &Lease{supervisor: s}
	var refusal error
	first := true
	err := s.await(ctx, func() bool {
		if first {
			s.demand++
		}
		switch first = false; {
		case s.current != nil && !s.current.exited():
			lease.generation = s.current
			lease.generation.leases.Add(1)
		case s.failed:
			refusal = &plugin.Error{Code: plugin.CodeUnavailable, Message: s.problem().Error(), Problems: plugin.AsError(s.problem()).Problems}
		default:
			return false
		}
		return true
	})
	if err = errors.Join(err, refusal); err != nil {
		lease.Release()
		return nil, err
	}
	return lease, nil
}

// Acquire waits until the tier serves and has the program loaded. The caller must release the lease.
func (r *Registry) Acquire(ctx context.Context, tier string, source Source) (*Lease, error) {
	lease, err := r.supervisor(tier).lease(ctx)
	if err != nil {
		return nil, err
	}
	if lease.program, err = lease.generation.programs.acquire(ctx, source, true); err != nil {
		defer lease.Release()
		return nil, lease.explain(err)
	}
	return lease, nil
}

// Inventory loads a program, and returns what the tier says that it needs, whether or not it loads.
func (r *Registry) Inventory(ctx context.Context, tier string, source Source) (plugin.Loaded, error) {
	lease, err := r.supervisor(tier).lease(ctx)
	if err != nil {
		return plugin.Loaded{}, err
	}
	defer lease.Release()
	source.inventory = true
	lease.program, _ = lease.generation.programs.use(source, nil)
	select {
	case <-lease.program.loaded:
		return lease.program.report, lease.explain(lease.program.err)
	case <-ctx.Done():
		return plugin.Loaded{}, context.Cause(ctx)
	}
}

// Generation is the number of the tier's generation.
func (l *Lease) Generation() int { return l.generation.number }

// Loaded is what the tier said of the program.
func (l *Lease) Loaded() plugin.Loaded { return l.program.report }

// Run makes a call, once: if the tier dies, there is no telling how far the op got.
func (l *Lease) Run(ctx context.Context, call plugin.Call, host plugin.Host) ([]byte, error) {
	g := l.generation
	g.running.Store(l, call.Op)
	defer g.running.Delete(l)
	call.ProgramID = l.program.id
	result, err := g.process.Run(ctx, call, host)
	if err == nil {
		g.served.Store(true)
	}
	return result.Value, l.explain(err)
}

func (l *Lease) explain(err error) error {
	if errors.Is(err, plugin.ErrTierLost) {
		return plugin.Errorf(plugin.CodeUnavailable, "the call was cut off: %v", l.generation.death())
	}
	return err
}

// Release gives the lease back.
func (l *Lease) Release() {
	if l.program != nil {
		l.generation.programs.release(l.program)
	}
	if l.generation != nil {
		l.generation.leases.Done()
	}
	l.supervisor.mu.Lock()
	defer l.supervisor.mu.Unlock()
	l.supervisor.demand--
}

// Warm starts the app's tier, loads its program ahead of any call, and unloads what is out of date.
func (r *Registry) Warm(ctx context.Context) {
	tier := r.appTier()
	lease, err := r.supervisor(tier).lease(ctx)
	if err != nil {
		return // The supervisor has logged it.
	}
	defer lease.Release()
	source, ok := r.sourceFor(tier)
	if ok {
		lease.program, _ = lease.generation.programs.acquire(ctx, source, false) // Loading logs its failure.
	}
	source, _ = r.sourceFor(tier)
	lease.generation.programs.sweep(source)
}

// AwaitStart waits until the app's tier serves, or returns why it cannot.
func (r *Registry) AwaitStart(ctx context.Context) error {
	lease, err := r.supervisor(r.appTier()).lease(ctx)
	if err == nil {
		lease.Release()
	}
	return err
}

// Reload starts a new generation of every tier in use, and waits for each to serve or to fail.
func (r *Registry) Reload(ctx context.Context) error {
	r.supervisor(r.appTier())
	r.mu.Lock()
	supervisors := slices.Collect(maps.Values(r.supervisors))
	r.mu.Unlock()
	for _, s := range supervisors {
		s.mu.Lock()
		s.reloads++
		asked := s.reloads
		s.mu.Unlock()
		s.poke()
		if err := s.await(ctx, func() bool { return s.settled >= asked }); err != nil {
			return err
		}
	}
	return nil
}

// Close waits for every lease to be released, stops the tiers and removes their scratch folder.
func (r *Registry) Close() error {
	r.mu.Lock()
	r.cancel()
	r.mu.Unlock()
	r.background.Wait()
	return r.scratch.Remove()
}
