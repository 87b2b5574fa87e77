package tier

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/tierhost/tierhost/host-sdk/internal/app/config"
	"github.com/tierhost/tierhost/host-sdk/internal/base/watch"
	"github.com/tierhost/tierhost/plugin"
)

const (
	startTimeout = 15 * time.Second
	pingInterval = time.Second
	pingTimeout  = 2 * time.Second
	// exitGrace is how long a tier whose connection broke has to exit, and so give its own status.
	exitGrace = 200 * time.Millisecond
)

// A spec is what a generation is started from.
type spec struct {
	path     string // Where the binary was found; empty if nowhere.
	stamp    watch.Stamp
	settings config.Tier
	reloads  int
	// copyOf, if set, is a copy that passed the checks before, to run in place of path.
	copyOf string
}

// A generation is one process of a tier.
type generation struct {
	registry *Registry
	name     string
	number   int
	spec     spec
	log      hclog.Logger

	// replaces is the generation that serves as this one starts, if any.
	replaces *generation

	dir, binary, digest string
	process             *plugin.Process
	output              *output
	info                plugin.Info
	runtimeFiles        *watch.Set
	programs            programs
	startedAt           time.Time

	served  atomic.Bool    // Whether it has run a call to its end.
	leases  sync.WaitGroup // Added to only while it is its supervisor's current one.
	running sync.Map       // *Lease to the name of its op.
	verdict atomic.Value   // Why the host killed it, if it did.
	death   func() error
}

// start brings up a generation and proves it. On failure nothing of it is left.
func (g *generation) start(ctx context.Context) (err error) {
	defer func() {
		if g.replaces = nil; err != nil {
			if errors.Is(err, plugin.ErrTierLost) {
				err = g.death()
			}
			if g.process != nil && ctx.Err() != nil {
				g.process.Kill()
			}
			g.stop()
			err = fmt.Errorf("the %s tier (%s) cannot start: %w", g.name, g.spec.path, err)
		}
	}()
	if err := g.copyBinary(); err != nil {
		return err
	}
	scratchDir := filepath.Join(g.dir, "work")
	if err := os.Mkdir(scratchDir, 0o700); err != nil {
		return err
	}
	if g.process, g.output, err = launch(ctx, g.binary, scratchDir, g.registry.scratch.SocketDir, g.log); err != nil {
		return err
	}
	g.startedAt, g.death = time.Now(), sync.OnceValue(g.postMortem)
	g.programs.init(g.process, g.log, g.spec.settings.ReadPaths, g.registry.at.DataDir)
	g.registry.background.Go(g.monitor)
	if err := g.configure(ctx, scratchDir); err != nil {
		return err
	}
	return g.prove(ctx)
}

func (g *generation) copyBinary() (err error) {
	source := g.spec.copyOf
	if source == "" {
		if source, err = g.spec.path, checkTrust(g.spec.path); err != nil {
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
		return fmt.Errorf("its sha256 is %s, and tiers.%s.sha256 pins %s; restore that binary, or change the pin", digest, g.name, pin)
	}
	g.binary, g.digest = filepath.Join(g.dir, BinaryPrefix+g.name+"-"+digest[:12]), digest
	return os.Rename(staged, g.binary)
}

func (g *generation) configure(ctx context.Context, scratchDir string) (err error) {
	ctx, cancel := context.WithTimeoutCause(ctx, startTimeout, fmt.Errorf("it had not found its runtime after %v", startTimeout))
	defer cancel()
	settings, at := g.spec.settings, g.registry.at
	g.info, err = g.process.Start(ctx, plugin.Config{
		AppDir:     at.Dir,
		ScratchDir: scratchDir,
		Hidden:     []string{at.DataDir, g.registry.scratch.Path},
		Runtime:    settings.Runtime,
		Pool:       settings.Pool,
		Mode:       settings.Mode,
		Preload:    settings.Preload,
		MemoryMB:   settings.MemoryMB,
		Confine:    settings.Sandbox != config.SandboxOff,
		ReadPaths:  settings.ReadPaths,
		Env:        settings.Env,
	})
	g.runtimeFiles = watch.NewSet(g.startedAt, g.info.Watch...)
	if err == nil && !g.info.Sandboxed && settings.Sandbox == config.SandboxRequired {
		return fmt.Errorf(`sandbox is "required" and here ops could %s; see `+"`tierhost doctor`"+`, or set sandbox = "best-effort" under [tiers.%s] in plugin.toml`,
			g.gaps(), g.name)
	}
	return err
}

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

// prove makes a real call that runs no app code. It does so with the app's
// program, which is then warm, unless that is broken or for another tier.
func (g *generation) prove(ctx context.Context) error {
	var p *program
	var err error
	if source, ok := g.registry.sourceFor(g.name); ok {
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

	ctx, cancel := context.WithTimeoutCause(ctx, startTimeout, fmt.Errorf("it had not answered a test call after %v", startTimeout))
	defer cancel()
	const input = `"probe"`
	result, err := g.process.Run(ctx, plugin.Call{ProgramID: p.id, Kind: plugin.KindProbe, Input: []byte(input), MaxMessageBytes: 1 << 10}, plugin.NoHost{})
	if err == nil && string(result.Value) != input {
		return fmt.Errorf("it answered a test call with %.50q, not with its input", result.Value)
	}
	return err
}

// monitor kills a tier that stops answering.
func (g *generation) monitor() {
	ticker := time.NewTicker(pingInterval)
	defer ticker.Stop()
	// One miss may be the host's own, as when it was suspended with a ping under way.
	for misses := 0; misses < 2; {
		select {
		case <-g.process.Exited():
			return
		case <-ticker.C:
		}
		ctx, cancel := context.WithTimeout(context.Background(), pingTimeout)
		if misses++; g.process.Ping(ctx) == nil {
			misses = 0
		}
		cancel()
	}
	g.kill("stopped answering and was killed")
}

func (g *generation) kill(verdict string) {
	if !g.exited() {
		g.verdict.CompareAndSwap(nil, verdict)
		g.process.Kill()
	}
}

func (g *generation) exited() bool { return isClosed(g.process.Exited()) }

// postMortem says how the process ended, once it has exited or its connection has broken.
func (g *generation) postMortem() error {
	var pending []string
	g.running.Range(func(_, op any) bool {
		pending = append(pending, op.(string))
		return true
	})
	slices.Sort(pending)
	select {
	case <-g.process.Exited():
	case <-time.After(exitGrace):
		g.kill("lost its connection and was killed")
	}
	verdict, known := g.verdict.Load().(string)
	if !known {
		verdict = "died"
	}
	calls := "no calls pending"
	if len(pending) > 0 {
		calls = fmt.Sprintf("calls pending: %d (%s)", len(pending), strings.Join(slices.Compact(pending), ", "))
	}
	return g.output.after(fmt.Errorf("generation %d of the %s tier (pid %d) %s (%s), with %s",
		g.number, g.name, g.process.PID(), verdict, g.process.ExitStatus(), calls))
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
