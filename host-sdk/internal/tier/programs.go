package tier

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/tierhost/tierhost/host-sdk/internal/app"
	"github.com/tierhost/tierhost/host-sdk/internal/base/watch"
	"github.com/tierhost/tierhost/plugin"
)

const loadTimeout = time.Minute

// A Source is a program and how to load it. The zero Source is the empty program.
type Source struct {
	Program   *app.Program
	Parity    bool
	inventory bool
	Debug     string // As in plugin.Program.
}

type sourceKey struct {
	digest    string
	parity    bool
	debug     string
	inventory bool
}

func (s Source) key() sourceKey {
	if s.Program == nil {
		return sourceKey{}
	}
	return sourceKey{s.Program.Digest, s.Parity, s.Debug, s.inventory}
}

// A program is one loading of a source into a generation.
type program struct {
	id    string
	key   sourceKey
	users int

	loaded   chan struct{} // Closed once the rest is set.
	err      error
	report   plugin.Loaded
	packages *watch.Set
}

// failedByChance reports a failure that was not the program's own fault.
func (p *program) failedByChance() bool {
	return p.err != nil && plugin.AsError(p.err).Code != plugin.CodeUpstreamFailed
}

// programs loads sources into one generation as they are needed, and unloads those that no longer are.
type programs struct {
	tier      plugin.Tier
	log       hclog.Logger
	work      sync.WaitGroup
	readPaths []string
	dataDir   string

	mu       sync.Mutex
	count    int
	latest   map[sourceKey]*program
	all      map[*program]bool
	lastNews string
}

func (ps *programs) init(tier plugin.Tier, log hclog.Logger, readPaths []string, dataDir string) {
	ps.readPaths, ps.dataDir = readPaths, dataDir
	ps.tier, ps.log, ps.latest, ps.all = tier, log, map[sourceKey]*program{}, map[*program]bool{}
}

// acquire returns the source loaded with its packages as they are now. If retry
// is set, a failure that was not the program's fault is not taken as final.
func (ps *programs) acquire(ctx context.Context, source Source, retry bool) (*program, error) {
	p, fresh := ps.use(source, nil)
	// A load that was already under way may have read the packages before their last change.
	for checked := fresh; ; checked = true {
		select {
		case <-p.loaded:
		case <-ctx.Done():
			ps.release(p)
			return nil, context.Cause(ctx)
		}
		if outdated := !checked && (retry && p.failedByChance() || p.packages.Changed()); !outdated {
			break
		}
		stale := p
		p, _ = ps.use(source, stale)
		ps.release(stale)
	}
	if p.err != nil {
		ps.release(p)
		return nil, p.err
	}
	return p, nil
}

// use returns the latest program for source, or starts to load one if that is missing or stale.
func (ps *programs) use(source Source, stale *program) (p *program, fresh bool) {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	if p = ps.latest[source.key()]; p == nil || p == stale {
		ps.count++
		p, fresh = &program{id: strconv.Itoa(ps.count), key: source.key(), loaded: make(chan struct{})}, true
		ps.latest[p.key], ps.all[p] = p, true
		ps.work.Go(func() { ps.load(p, source, stale) })
	}
	p.users++
	return p, fresh
}

func (ps *programs) load(p *program, source Source, stale *program) {
	defer close(p.loaded)
	if stale != nil {
		stale.packages.AwaitSave(time.Now().Add(watch.Patience))
	}
	wire := plugin.Program{ID: p.id, Parity: source.Parity, Debug: source.Debug, Inventory: source.inventory}
	if source.Program != nil {
		wire.Entry, wire.Files, wire.Project = source.Program.Entry, source.Program.Files, source.Program.Project
	}
	ctx, cancel := context.WithTimeoutCause(context.Background(), loadTimeout,
		plugin.Errorf(plugin.CodeUnavailable, "the tier had not loaded the program after %v", loadTimeout))
	defer cancel()
	start, opened := time.Now(), map[string]watch.Stamp{}
	for _, path := range ps.readPaths {
		opened[path] = watch.StampOf(path)
	}
	loaded, err := ps.tier.Load(ctx, wire)
	p.err, p.report, p.packages = err, loaded, watch.NewSet(start, loaded.Watch...)
	// The kernel's rules are for files, not for their names. A folder that holds the data directory is opened entry by entry.
	for path, stamp := range opened {
		if p.packages.AddIdentity(path, stamp); app.Within(path, ps.dataDir) {
			p.packages.Add(path)
		}
	}
	if source.Program != nil && !source.inventory && !errors.Is(err, plugin.ErrTierLost) {
		ps.announce(p)
	}
}

// announce logs a program's faults, unless the last load had just the same.
func (ps *programs) announce(p *program) {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	news := fmt.Sprint(p.key, p.err, p.report.Problems)
	if news == ps.lastNews {
		return
	}
	ps.lastNews = news
	if p.err != nil {
		ps.log.Error(p.err.Error())
	}
	for _, problem := range p.report.Problems {
		ps.log.Warn(problem.String())
	}
}

// serves reports whether the source has been loaded, and without a fault.
func (ps *programs) serves(source Source) bool {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	p := ps.latest[source.key()]
	return p != nil && isClosed(p.loaded) && p.err == nil && !p.packages.Changed()
}

func (ps *programs) release(p *program) {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	p.users--
}

// sweep unloads every program that is not in use, except the latest for keep.
func (ps *programs) sweep(keep Source) {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	for p := range ps.all {
		isLatest := ps.latest[p.key] == p
		if p.users > 0 || !isClosed(p.loaded) || isLatest && keep.Program != nil && p.key == keep.key() {
			continue
		}
		if delete(ps.all, p); isLatest {
			delete(ps.latest, p.key)
		}
		ps.work.Go(func() {
			ctx, cancel := context.WithTimeout(context.Background(), loadTimeout)
			defer cancel()
			if err := ps.tier.Unload(ctx, p.id); err != nil && !errors.Is(err, plugin.ErrTierLost) {
				ps.log.Warn("cannot unload a program", "error", err)
			}
		})
	}
}

// close waits for the requests that the end of the tier's process has cut short.
func (ps *programs) close() { ps.work.Wait() }
