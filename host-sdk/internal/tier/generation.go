package tier

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/tierhost/tierhost/host-sdk/internal/app/config"
	"github.com/tierhost/tierhost/host-sdk/internal/base/watch"
	"github.com/tierhost/tierhost/plugin"
)

const startTimeout = 15 * time.Second

// A spec is what a generation is started from.
type spec struct {
	path     string // Where the binary was found; empty if it was not found.
	stamp    watch.Stamp
	settings config.Tier
	reloads  int
	// verifiedCopy is set for a restart. It is a copy of the binary that has already passed the checks.
	verifiedCopy string
}

func (s spec) isRestart() bool { return s.verifiedCopy != "" }

// A generation is one process of a tier.
type generation struct {
	registry *Registry
	name     string
	number   int
	spec     spec
	log      hclog.Logger

	// replaces is the generation that is serving while this one starts, if any.
	replaces *generation

	dir, binary, digest string
	process             *plugin.Process
	output              *output
	info                plugin.Info
	runtimeFiles        *watch.Set
	scratchFiles        *watch.Set // Its binary and its folder, without which it can start no worker.
	programs            programs
	startedAt           time.Time

	health     health
	served     atomic.Bool    // Whether a call has completed.
	leases     sync.WaitGroup // Incremented only while this is the supervisor's current generation.
	running    sync.Map       // From each *Lease with a call in progress to the name of its op.
	killReason atomic.Value   // Why the host killed the process, if it did.
	exitError  func() error   // The cached result of describeExit.
}

func (r *Registry) newGeneration(name string, number int, from spec) *generation {
	g := &generation{registry: r, name: name, number: number, spec: from, log: r.log}
	g.health.used = make(chan struct{}, 1)
	return g
}

// start launches the process and makes a test call. If that fails, it leaves no process or file behind.
func (g *generation) start(ctx context.Context) error {
	g.health.beginUse()
	defer g.health.endUse()
	err := g.launchAndProbe(ctx)
	g.replaces = nil
	if err == nil {
		return nil
	}
	if errors.Is(err, plugin.ErrTierLost) {
		err = g.exitError()
	}
	if g.process != nil && ctx.Err() != nil {
		g.process.Kill()
	}
	g.stop()
	return fmt.Errorf("the %s tier (%s) cannot start: %w", g.name, g.spec.path, err)
}

func (g *generation) launchAndProbe(ctx context.Context) (err error) {
	if err := g.registry.scratch.Restore(); err != nil {
		return err
	}
	if err := g.copyBinary(); err != nil {
		return err
	}
	scratchDir := filepath.Join(g.dir, "work")
	if err := os.Mkdir(scratchDir, 0o700); err != nil {
		return err
	}
	g.scratchFiles = watch.NewSet(time.Now())
	for _, path := range []string{g.binary, scratchDir} {
		g.scratchFiles.AddIdentity(path, watch.StampOf(path))
	}
	g.process, g.output, err = launch(ctx, g.binary, scratchDir, g.registry.scratch.SocketDir, g.log)
	if err != nil {
		return err
	}
	g.startedAt, g.exitError = time.Now(), sync.OnceValue(g.describeExit)
	g.programs.init(g)
	g.registry.background.Go(g.monitor)
	if err := g.configure(ctx, scratchDir); err != nil {
		return err
	}
	return g.probe(ctx)
}

func (g *generation) copyBinary() (err error) {
	source := g.spec.verifiedCopy
	if source == "" {
		source = g.spec.path
		if err := checkTrust(source); err != nil {
			return err
		}
	}
	if g.dir, err = os.MkdirTemp(g.registry.scratch.Path, g.name+"-"); err != nil {
		return err
	}
	staged, digest, err := copyBinary(source, g.dir)
	if err != nil {
		return err
	}
	if pin := g.spec.settings.SHA256; pin != "" && pin != digest {
		return fmt.Errorf("its sha256 is %s, and tiers.%s.sha256 pins %s; restore that binary, or change the pin",
			digest, g.name, pin)
	}
	g.binary, g.digest = filepath.Join(g.dir, BinaryPrefix+g.name+"-"+digest[:12]), digest
	return os.Rename(staged, g.binary)
}

func (g *generation) configure(ctx context.Context, scratchDir string) (err error) {
	tooSlow := fmt.Errorf("it had not found its runtime after %v", startTimeout)
	ctx, cancel := context.WithTimeoutCause(ctx, startTimeout, tooSlow)
	defer cancel()
	settings, at := g.spec.settings, g.registry.location
	g.info, err = g.process.Start(ctx, plugin.Config{
		AppDir:      at.Dir,
		ScratchDir:  scratchDir,
		Hidden:      []string{at.DataRoot, g.registry.scratch.Path},
		Runtime:     settings.Runtime,
		Pool:        settings.Pool,
		Mode:        settings.Mode,
		Preload:     settings.Preload,
		OnlyPreload: !settings.LoadAhead,
		MemoryMB:    settings.MemoryMB,
		Confine:     settings.Sandbox != config.SandboxOff,
		ReadPaths:   settings.ReadPaths,
		Env:         settings.Env,
	})
	g.runtimeFiles = watch.NewSet(g.startedAt, g.info.Watch...)
	if err == nil && !g.info.Sandboxed && settings.Sandbox == config.SandboxRequired {
		return fmt.Errorf(`sandbox is "required" and here ops could %s; see `+"`tierhost doctor`"+
			`, or set sandbox = "best-effort" under [tiers.%s] in plugin.toml`, g.gaps(), g.name)
	}
	return err
}

func (g *generation) logReady() {
	g.log.Info("tier ready", "tier", g.name, "generation", g.number,
		"runtime", g.info.RuntimeVersion, "mode", g.info.Mode, "sandbox", g.sandbox())
	for _, warning := range g.info.Warnings {
		g.log.Warn(fmt.Sprintf("the %s tier: %s", g.name, warning))
	}
	if g.sandbox() == "partial" {
		g.log.Warn(fmt.Sprintf("the %s tier's sandbox is partial: ops can %s", g.name, g.gaps()))
	}
}

// gaps lists what the sandbox fails to prevent.
func (g *generation) gaps() string {
	if len(g.info.SandboxGaps) == 0 {
		return "do anything"
	}
	return strings.Join(g.info.SandboxGaps, ", ")
}

func (g *generation) sandbox() string {
	switch {
	case g.spec.settings.Sandbox == config.SandboxOff:
		return "off"
	case g.info.Sandboxed:
		return "full"
	}
	return "partial"
}

// probe makes a real call that runs no app code. It uses the app's program, which then stays loaded.
// If that program is broken or is for another tier, it uses the empty program.
func (g *generation) probe(ctx context.Context) error {
	var p *program
	var err error
	if sources := g.registry.sourcesFor(g.name); len(sources) > 0 {
		source := sources[0]
		p, err = g.programs.acquire(ctx, source, true)
		if err != nil && g.replaces != nil && g.replaces.programs.serves(source) {
			return fmt.Errorf("it cannot load the program that generation %d runs:\n%w", g.replaces.number, err)
		}
	}
	if p == nil && (err == nil || plugin.AsError(err).Code == plugin.CodeUpstreamFailed) {
		p, err = g.programs.acquire(ctx, Source{}, true)
	}
	if err != nil {
		return err
	}
	defer g.programs.release(p)

	tooSlow := fmt.Errorf("it had not answered a test call after %v", startTimeout)
	ctx, cancel := context.WithTimeoutCause(ctx, startTimeout, tooSlow)
	defer cancel()
	const input = `"probe"`
	call := plugin.Call{ProgramID: p.id, Kind: plugin.KindProbe, Input: []byte(input), MaxMessageBytes: 1 << 10}
	result, err := g.process.Run(ctx, call, plugin.NoHost{})
	if err == nil && string(result.Value) != input {
		return fmt.Errorf("it answered a test call with %.50q, not with its input", result.Value)
	}
	return err
}

// stop ends the process and removes its folder. No call may be running.
func (g *generation) stop() {
	if g.process != nil {
		g.process.Close()
		g.programs.close()
	}
	// Workers that were killed with the tier can take a moment to stop writing.
	err := plugin.RemoveScratch(g.dir)
	if err != nil {
		time.Sleep(exitGrace)
		err = plugin.RemoveScratch(g.dir)
	}
	if err != nil {
		g.log.Warn("cannot remove a scratch folder", "error", err)
	}
}
