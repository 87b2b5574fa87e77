// Package node is the tier for JavaScript and TypeScript. It bundles the
// program with esbuild, and keeps Node processes ready that have compiled it.
package node

import (
	"context"
	"embed"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"

	"github.com/tierhost/tierhost/plugin"
	"github.com/tierhost/tierhost/plugin/worker"
)

//go:embed harness
var harness embed.FS

//go:embed locate.js
var locateScript string

// Language implements [worker.Language] for Node.
type Language struct{}

// Locate asks Node where it really is.
func (Language) Locate(ctx context.Context, config plugin.Config) (worker.Runtime, error) {
	name := config.Runtime
	if name == "" {
		name = "node"
	}
	var found struct {
		Path, Version   string
		RequiresModules bool
		MappedMB        int
	}
	if err := worker.Ask(ctx, config, name, []string{"--input-type=commonjs", "-e", locateScript}, &found); err != nil {
		return worker.Runtime{}, err
	}
	if !found.RequiresModules {
		return worker.Runtime{}, plugin.Errorf(plugin.CodeUnavailable,
			"%s is Node %s, which cannot require an ES module; install 20.19, 22.12 or later, or name one as runtime under [tiers.node] in plugin.toml",
			found.Path, found.Version)
	}
	return worker.Runtime{
		Path:    found.Path,
		Version: found.Version,
		// Debian keeps some of Node's own modules in /usr/share/nodejs.
		ReadPaths:  []string{filepath.Join(found.Path, "../../lib"), "/usr/share/nodejs"},
		Watch:      []string{found.Path},
		OverheadMB: found.MappedMB,
	}, nil
}

// Build bundles the program and writes it out beside the harness.
func (Language) Build(_ context.Context, job worker.Job) (worker.Plan, error) {
	packages := findPackages(job.Config.AppDir)
	if job.Program.Parity {
		packages.roots = nil
	}
	b := newBundler(job, packages)
	out, err := b.bundle()
	plan := worker.Plan{
		Args: []string{
			fmt.Sprintf("--max-old-space-size=%d", job.Config.MemoryMB),
			"--openssl-config=" + os.DevNull,        // Node will not start if the system's exists and cannot be read.
			"--disable-warning=ExperimentalWarning", // It would be for what the harness uses.
			filepath.Join(job.Dir, "harness", "main.js"),
		},
		Debugger:  &worker.Debugger{Listens: true},
		ReadPaths: packages.roots,
		Watch:     b.watched(err != nil),
	}
	if job.Program.Inventory {
		plan.Packages, plan.Project = b.inventory(), b.projectFiles
	}
	if err != nil {
		return plan, err
	}

	settings, err := json.Marshal(map[string]any{
		"app_dir":  b.appDir,
		"bundle":   filepath.Join(job.Dir, "bundle.js"),
		"entry":    job.Program.Entry,
		"debug":    job.Program.Debug,
		"builtins": append([]string{}, out.builtins...),
	})
	if err != nil {
		return plan, err
	}
	if err := os.CopyFS(job.Dir, harness); err != nil {
		return plan, err
	}
	// What Node loads itself from a worker's copy then finds what it would from the app's folder.
	if err := packages.linkInto(job.Above, filepath.Join(job.Dir, "harness", "tierhost")); err != nil {
		return plan, err
	}
	if err := os.Symlink(filepath.Join(job.Dir, "project.json"), filepath.Join(job.Above, "package.json")); err != nil {
		return plan, err
	}
	return plan, worker.WriteFiles(job.Dir, []plugin.File{
		{Path: "settings.json", Data: settings},
		{Path: "project.json", Data: out.project},
		{Path: "bundle.js", Data: out.code},
		{Path: "bundle.js.map", Data: out.sourceMap},
	})
}
