package worker

import (
	"context"
	"errors"
	"runtime"
	"runtime/debug"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/tierhost/tierhost/plugin"
	"github.com/tierhost/tierhost/plugin/sandbox"
)

// freeMemoryDelay lets the first call finish before the memory of a build is returned to the system.
const freeMemoryDelay = 300 * time.Millisecond

// tier implements plugin.Tier for a Language.
type tier struct {
	language Language
	log      hclog.Logger
	config   plugin.Config
	runtime  Runtime
	rewinds  bool
	tally    tally

	mu       sync.Mutex
	building int
	programs map[string]*program
}

func (t *tier) Start(ctx context.Context, config plugin.Config) (plugin.Info, error) {
	report, probeErr := sandbox.Report{}, error(nil)
	var probing sync.WaitGroup
	if config.Confine {
		probing.Go(func() { report, probeErr = sandbox.Probe(ctx, config.ScratchDir) })
	}
	runtime, err := t.language.Locate(ctx, config)
	probing.Wait()
	info := plugin.Info{
		Runtime: runtime.Path, RuntimeVersion: runtime.Version,
		Watch: runtime.Watch, Mode: "pool", Warnings: runtime.Warnings,
	}
	if limitation := sandbox.Limitation(config.AppDir); config.Confine && limitation != "" {
		info.Warnings = append(info.Warnings, limitation)
	}
	if runtime.Forks {
		info.Mode = "fork"
	}
	if err != nil {
		return info, err
	}
	if probeErr != nil {
		return info, plugin.Errorf(plugin.CodeUnavailable, "%v", probeErr)
	}
	t.config, t.runtime = config, runtime
	if config.Mode == "rewind" {
		if err := t.proveRewind(ctx); err != nil {
			info.Warnings = append(info.Warnings, "it does not rewind, because "+err.Error())
		} else {
			t.rewinds, info.Mode = true, config.Mode
		}
	}
	info.SandboxGaps = report.Gaps()
	info.Sandboxed = config.Confine && len(info.SandboxGaps) == 0
	return info, nil
}

func (t *tier) Load(ctx context.Context, source plugin.Program) (plugin.Loaded, error) {
	p := &program{tier: t}
	defer t.useAllCores()()
	loaded, err := p.load(ctx, source)
	if err != nil {
		p.close()
		return loaded, err
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if p.poolSize > 0 && !source.Standby {
		for _, earlier := range t.programs {
			earlier.supply.Load().standBy()
		}
	}
	t.programs[source.ID] = p
	return loaded, nil
}

// useAllCores raises GOMAXPROCS while a program is built. At other times a tier only relays messages and uses one
// thread, because with more, each handoff between goroutines would wake another core.
func (t *tier) useAllCores() (done func()) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.building++
	runtime.SetDefaultGOMAXPROCS()
	return func() {
		t.mu.Lock()
		defer t.mu.Unlock()
		t.building--
		if t.building == 0 {
			runtime.GOMAXPROCS(1)
			time.AfterFunc(freeMemoryDelay, debug.FreeOSMemory)
		}
	}
}

func (t *tier) Unload(_ context.Context, programID string) error {
	t.mu.Lock()
	p := t.programs[programID]
	delete(t.programs, programID)
	t.mu.Unlock()
	if p != nil {
		p.close()
	}
	return nil
}

func (t *tier) Run(ctx context.Context, call plugin.Call, host plugin.Host) (plugin.Result, error) {
	t.mu.Lock()
	p := t.programs[call.ProgramID]
	t.mu.Unlock()
	if p == nil {
		return plugin.Result{}, plugin.Errorf(plugin.CodeNotFound, "program %q is not loaded", call.ProgramID)
	}
	if call.Kind == plugin.KindImports {
		return p.survey.await(ctx)
	}
	if value, err := p.runRewinding(ctx, call, host); !errors.Is(err, errNeedsOrdinary) {
		return plugin.Result{Value: value}, err
	}
	for {
		wait := waitNotice{host: host, after: min(call.TimeLimit/unnoticedShare, maxUnnoticed)}
		w, pool, err := p.take(ctx, call.Background, wait.begin)
		wait.end(err == nil)
		if err != nil {
			failure := plugin.AsError(err)
			failure.NotStarted = true
			return plugin.Result{}, failure
		}
		value, err := w.run(ctx, call, host, t.config.MemoryMB)
		pool.retire(w)
		if !errors.Is(err, errDiedIdle) {
			return plugin.Result{Value: value}, err
		}
		t.log.Warn("a worker died before its call; taking the next")
	}
}

func (t *tier) close() {
	t.mu.Lock()
	programs := t.programs
	t.programs = map[string]*program{}
	t.mu.Unlock()
	for _, p := range programs {
		p.close()
	}
}
