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
	"strconv"
	"strings"

	"github.com/tierhost/tierhost/plugin"
	"github.com/tierhost/tierhost/plugin/worker"
)

//go:embed harness
var harness embed.FS

//go:embed locate.js
var locateScript string

const oldestMajor = 20

// Language implements [worker.Language] for Node.
type Language struct{}

// Locate asks Node where it really is.
func (Language) Locate(ctx context.Context, config plugin.Config) (worker.Runtime, error) {
	name := config.Runtime
	if name == "" {
		name = "node"
	}
	var found struct {
		Path, Version string
		MappedMB      int
	}
	if err := worker.Ask(ctx, config, name, []string{"--input-type=commonjs", "-e", locateScript}, &found); err != nil {
		return worker.Runtime{}, err
	}
	if major(found.Version) < oldestMajor {
		return worker.Runtime{}, plugin.Errorf(plugin.CodeUnavailable,
			"%s is Node %s; install version %d or later, or name one as runtime under [tiers.node] in plugin.toml", found.Path, found.Version, oldestMajor)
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

func major(version string) int {
	first, _, _ := strings.Cut(version, ".")
	number, _ := strconv.Atoi(first)
	return number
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
			"--openssl-config=" + os.DevNull, // Node will not start if the system's exists and cannot be read.
			filepath.Join(job.Dir, "harness", "main.js"),
		},
		ReadPaths: packages.roots,
		Watch:     b.watched(err != nil),
	}
	if err != nil {
		return plan, err
	}

	settings, err := json.Marshal(map[string]any{
		"app_dir":     b.appDir,
		"bundle":      filepath.Join(job.Dir, "bundle.js"),
		"entry":       job.Program.Entry,
		"module_dirs": packages.moduleDirs,
		"builtins":    append([]string{}, out.builtins...),
	})
	if err != nil {
		return plan, err
	}
	if err := os.CopyFS(job.Dir, harness); err != nil {
		return plan, err
	}
	return plan, worker.WriteFiles(job.Dir, []plugin.File{
		{Path: "settings.json", Data: settings},
		{Path: "bundle.js", Data: out.code},
		{Path: "bundle.js.map", Data: out.sourceMap},
	})
}
