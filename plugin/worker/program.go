package worker

import (
	"context"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"sync/atomic"

	"github.com/tierhost/tierhost/plugin"
	"github.com/tierhost/tierhost/plugin/sandbox"
)

const (
	bytesPerMB = 1 << 20
	// otherAppsData is where a linked package that is an app itself keeps its data and its tokens.
	otherAppsData = ".tierhost"
)

// A starter makes the process of a worker, whose working directory is w.dir.
type starter interface {
	start(ctx context.Context, w *worker, ends childEnds) error
	close()
}

// program is a loaded program and its workers.
type program struct {
	tier     *tier
	files    []plugin.File
	dir      string
	plan     Plan
	readable []string
	listens  bool
	starter  starter
	pool     *pool
	copies   atomic.Uint64
}

// load builds the program, and checks the build by waiting for the first worker.
func (p *program) load(ctx context.Context, source plugin.Program) (loaded plugin.Loaded, err error) {
	config := p.tier.config
	if p.dir, err = os.MkdirTemp(config.ScratchDir, "program-"); err != nil {
		return loaded, err
	}
	buildDir := filepath.Join(p.dir, "build")
	for _, dir := range []string{buildDir, p.copiesDir()} {
		if err := os.Mkdir(dir, 0o700); err != nil {
			return loaded, err
		}
	}
	job := Job{Config: config, Runtime: p.tier.runtime, Program: source, Dir: buildDir, Above: p.dir}
	p.plan, err = p.tier.language.Build(ctx, job)
	loaded.Watch, loaded.Packages, loaded.Project = p.plan.Watch, p.plan.Packages, p.plan.Project
	loaded.Warnings = p.plan.Warnings
	if err != nil {
		return loaded, err
	}

	wanted := slices.Concat(p.tier.runtime.ReadPaths, p.plan.ReadPaths, config.ReadPaths)
	if d := p.plan.Debugger; d != nil && source.Debug != "" {
		loaded.Debugs, p.listens, wanted = true, d.Listens, append(wanted, d.ReadPaths...)
		if d.Listens {
			loaded.Loosened = append(loaded.Loosened, "open TCP sockets")
		}
		for _, path := range d.ReadPaths {
			loaded.Loosened = append(loaded.Loosened, "read "+path)
		}
	}
	hidden := append([]string{config.ScratchDir}, config.Hidden...)
	for _, dir := range wanted {
		hidden = append(hidden, filepath.Join(dir, otherAppsData))
	}
	p.readable = append(sandbox.Readable(wanted, hidden), buildDir)
	p.starter = spawner{p}
	if p.plan.Fork {
		p.starter = newForker(p)
	}
	first, err := p.newWorker(ctx)
	if err != nil {
		return loaded, err
	}
	loaded.Problems, loaded.Packages = first.found.Problems, append(loaded.Packages, first.found.Packages...)
	size := config.Pool
	if source.Entry == "" || source.Debug != "" || source.Inventory {
		size = 0 // These serve one call at most.
	}
	p.pool = newPool(size, source.Standby, first, p.newWorker)
	return loaded, nil
}

func (p *program) copiesDir() string { return filepath.Join(p.dir, "calls") }

// newWorker returns a worker that is confined and waits for its call.
func (p *program) newWorker(ctx context.Context) (*worker, error) {
	dir := filepath.Join(p.copiesDir(), strconv.FormatUint(p.copies.Add(1), 10))
	return startWorker(ctx, dir, p.tier.log, func(w *worker, ends childEnds) error {
		if err := WriteFiles(dir, p.files); err != nil {
			return err
		}
		return p.starter.start(ctx, w, ends)
	})
}

// policy confines a process that may write to dir.
func (p *program) policy(dir string) sandbox.Policy {
	return sandbox.Policy{
		Read:         p.readable,
		Write:        []string{dir},
		DataBytes:    uint64(p.tier.config.MemoryMB+p.tier.runtime.OverheadMB) * bytesPerMB,
		AddressBytes: uint64(p.plan.AddressSpaceMB) * bytesPerMB,
		Listen:       p.listens,
		LimitsOnly:   !p.tier.config.Confine,
	}
}

// environment returns the whole environment of a process with that working directory.
func (p *program) environment(dir string) map[string]string {
	env := map[string]string{
		"PATH": "/usr/local/bin:/usr/bin:/bin", "HOME": dir, "TMPDIR": dir, "LANG": "C.UTF-8", "TZ": "UTC",
	}
	if runtime.GOOS == "darwin" {
		env["LANG"] = "en_US.UTF-8"
	}
	maps.Copy(env, p.tier.config.Env)
	return env
}

func (p *program) close() {
	if p.pool != nil {
		p.pool.close()
	}
	if p.starter != nil {
		p.starter.close()
	}
	removeScratch(p.tier.log, p.dir)
}
