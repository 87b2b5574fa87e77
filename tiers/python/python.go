// Package python is the tier for Python. A fork server compiles the program
// once, and forks the workers ahead of their calls.
package python

import (
	"context"
	"embed"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tierhost/tierhost/plugin"
	"github.com/tierhost/tierhost/plugin/sandbox"
	"github.com/tierhost/tierhost/plugin/worker"
	"github.com/tierhost/tierhost/tiers/internal/native"
)

//go:embed harness/*.py harness/tierhost_harness/*.py harness/tierhost_harness/*/*.py
var harness embed.FS

//go:embed locate.py
var locateScript string

//go:embed rewindtest.py
var rewindTest []byte

var oldestVersion = []int{3, 9}

// prefixParts are what Python reads of its installation. On macOS the interpreter is a file with its framework's
// name: Python, Apple's own Python3, or the free-threaded PythonT.
var prefixParts = []string{"lib", "lib64", "pyvenv.cfg", "share/zoneinfo", "Python", "Python3", "PythonT"}

// memory_mb limits private memory. Address space is a backstop for shared
// mappings, with room for what threads and libraries reserve and never use.
const reservedAddressMB = 4096

// Language implements [worker.Language] for Python. Use a new one for each tier process.
type Language struct {
	siteDirs []string
	// venvDirs are the site directories that belong to a virtual environment, and not to Python's installation.
	venvDirs []string
	canFork  bool
}

// Locate asks Python where it really is. The default is the app's .venv, then python3.
func (l *Language) Locate(ctx context.Context, config plugin.Config) (worker.Runtime, error) {
	var runtime worker.Runtime
	name := config.Runtime
	if name == "" {
		name = "python3"
		marker, program := filepath.Join(config.AppDir, ".venv/pyvenv.cfg"), filepath.Join(config.AppDir, ".venv/bin/python")
		runtime.Watch = []string{marker, program}
		if exists(marker) || exists(program) {
			name = program
		}
	}
	var found struct {
		Path                 string
		Version              [3]int
		Prefixes, SiteDirs   []string
		Certificates         []string
		HasCtypes, IsVirtual bool
	}
	// -I keeps the app's own json.py, say, from being imported outside the sandbox.
	if err := worker.Ask(ctx, config, name, []string{"-I", "-c", locateScript}, &found); err != nil {
		return runtime, err
	}
	runtime.Path, runtime.Version = found.Path, fmt.Sprintf("%d.%d.%d", found.Version[0], found.Version[1], found.Version[2])
	if slices.Compare(found.Version[:], oldestVersion) < 0 {
		return runtime, plugin.Errorf(plugin.CodeUnavailable, "%s is Python %s; install version %d.%d or later, "+
			"or name one as runtime under [tiers.python] in plugin.toml",
			runtime.Path, runtime.Version, oldestVersion[0], oldestVersion[1])
	}
	runtime.Watch = append(runtime.Watch, found.Path)
	// Debian keeps its sitecustomize here.
	runtime.ReadPaths = []string{fmt.Sprintf("/etc/python%d.%d", found.Version[0], found.Version[1])}
	runtime.ReadPaths = append(runtime.ReadPaths, found.Certificates...)
	for _, prefix := range found.Prefixes {
		for _, part := range prefixParts {
			runtime.ReadPaths = append(runtime.ReadPaths, filepath.Join(prefix, part))
		}
	}
	l.siteDirs, l.canFork = found.SiteDirs, native.Library() != nil && found.HasCtypes && config.Mode != "pool"
	for _, dir := range found.SiteDirs {
		if found.IsVirtual && sandbox.Within(found.Prefixes[0], dir) {
			l.venvDirs = append(l.venvDirs, dir)
		}
	}
	runtime.Forks = l.canFork
	runtime.RewindTest = &plugin.Program{Entry: "rewindtest.py", Files: []plugin.File{{Path: "rewindtest.py", Data: rewindTest}}}
	if config.Mode != "" && config.Mode != "pool" && !l.canFork {
		runtime.Warnings = []string{"it uses the pool and not a fork server, which needs Linux on amd64 or arm64, and a Python with ctypes"}
	}
	return runtime, nil
}

// Build writes out the harness, which compiles the program as it starts.
func (l *Language) Build(_ context.Context, job worker.Job) (worker.Plan, error) {
	plan := worker.Plan{
		Args: []string{"-s", "-B", "-u", "-X", "utf8"},
		Env: []string{
			"PYTHONHASHSEED=1", // A replay must iterate over sets in the same order.
			"LD_BIND_NOW=1",    // Or each forked child would look up the same symbols.
		},
		Fork:           l.canFork,
		ShortConfine:   true,
		AddressSpaceMB: job.Config.MemoryMB + reservedAddressMB,
	}
	broughtDir := ""
	if job.Program.Parity {
		plan.Args = append(plan.Args, "-S")
	} else {
		plan.ReadPaths, plan.Watch = packagePaths(l.siteDirs, job.Config.AppDir), l.siteDirs
		broughtDir = broughtPackages(job.Program)
		if job.Program.Inventory {
			plan.PackagePaths = l.releasePaths(job)
		}
	}
	plan.Args = append(plan.Args, filepath.Join(job.Dir, "harness", "start.py"))

	// Debuggers know a file by its real path, and read it there.
	sourceDir, shownDir, debugger := filepath.Join(job.Dir, "source"), "server", ""
	if job.Program.Debug != "" {
		shownDir, debugger = filepath.Join(job.Config.AppDir, "server"), "pdb"
		plan.Debugger = &worker.Debugger{ReadPaths: []string{shownDir}}
		hasDebugpy := func(dir string) bool { return exists(filepath.Join(dir, "debugpy")) }
		if !job.Program.Parity && slices.ContainsFunc(l.siteDirs, hasDebugpy) {
			debugger, plan.Debugger.Listens = job.Program.Debug, true
			plan.Args = append([]string{"-X", "frozen_modules=off"}, plan.Args...)
		}
	}
	settings, err := json.Marshal(map[string]any{
		"entry":           job.Program.Entry,
		"shown_dir":       shownDir,
		"inventory":       job.Program.Inventory,
		"connections":     job.Program.Connections,
		"preload":         append([]string{}, job.Config.Preload...),
		"debugger":        debugger,
		"source_dir":      sourceDir,
		"packages_dir":    broughtDir,
		"install_command": installCommand(job),
		"parity":          job.Program.Parity,
		"fork":            plan.Fork,
		"env":             job.Config.Env,
	})
	if err != nil {
		return plan, err
	}
	if err := os.CopyFS(job.Dir, harness); err != nil {
		return plan, err
	}
	files := []plugin.File{{Path: "settings.json", Data: settings}, {Path: "fork.so", Data: native.Library()}}
	if err := worker.WriteFiles(job.Dir, files); err != nil {
		return plan, err
	}
	return plan, worker.WriteFiles(sourceDir, slices.DeleteFunc(slices.Clone(job.Program.Files), func(file plugin.File) bool {
		return !strings.HasSuffix(file.Path, ".py") && file.Path != job.Program.Entry
	}))
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
