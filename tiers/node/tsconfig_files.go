package node

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/tierhost/tierhost/plugin"
	"github.com/tierhost/tierhost/plugin/sandbox"
)

const (
	tsconfigName = "tsconfig.json"
	// maxExtended bounds the files that one tsconfig.json may extend, directly or not. It also ends a loop.
	maxExtended = 32
)

// tsconfigs reads the app's tsconfig.json, and those of the workspace members that it imports.
type tsconfigs struct {
	*sources
	app *tsconfig

	mu       sync.Mutex
	byDir    map[string]*tsconfig // For members. It is nil for a folder that has none, there or above.
	watch    []string
	warnings []plugin.Problem
	unread   string // Says which file could not be extended, if any.
}

// readApp reads the tsconfig.json in server/, or else in the app's folder.
func (t *tsconfigs) readApp() error {
	// A release keeps it merged, with paths that are relative to the app's folder.
	var kept struct {
		CompilerOptions compilerOptions `json:"compilerOptions,omitempty"`
	}
	_, err := t.keep(tsconfigName, &kept, func() error {
		path := filepath.Join(t.appDir, "server", tsconfigName)
		if !exists(t.source(path)) {
			path = filepath.Join(t.appDir, tsconfigName)
		}
		config, err := t.read(path)
		kept.CompilerOptions = config.relativeTo(t.appDir)
		return err
	})
	t.app = &tsconfig{options: compilerOptions{}}
	t.app.merge(kept.CompilerOptions, t.appDir, t.appDir)

	// Aliases lead to the snapshot first, and then to the app's folder.
	options, aliases := t.app.withoutPaths(), map[string][]string{}
	for alias := range t.app.paths {
		for _, target := range t.app.targets(alias) {
			if sandbox.Within(t.appDir, target) {
				aliases[alias] = append(aliases[alias], filepath.Join(t.root, relative(t.appDir, target)))
			}
			aliases[alias] = append(aliases[alias], target)
		}
	}
	options["paths"] = aliases
	if t.app.baseURL != "" {
		options["baseUrl"] = filepath.Join(t.root, relative(t.appDir, t.app.baseURL))
	}
	t.app.forEsbuild = encodeTsconfig(options)
	return err
}

// ofMember returns the tsconfig.json of a file in a linked package or in read_paths, or nil.
func (t *tsconfigs) ofMember(file string) *tsconfig {
	if t.isOwn(file) || slices.Contains(strings.Split(file, "/"), modulesDirName) {
		return nil
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.nearest(filepath.Dir(file))
}

func (t *tsconfigs) nearest(dir string) *tsconfig {
	config, known := t.byDir[dir]
	if known || sandbox.Within(dir, t.appDir) || !withinAny(t.packages.roots, dir) && !withinAny(t.readPaths, dir) {
		return config
	}
	if path := filepath.Join(dir, tsconfigName); exists(path) {
		var err error
		if config, err = t.read(path); err != nil {
			t.warnings = append(t.warnings, plugin.AsError(err).Problems...)
		}
		options := t.app.withoutPaths()
		maps.Copy(options, config.withoutPaths())
		config.forEsbuild = encodeTsconfig(options)
	} else {
		t.watchFile(path)
		config = t.nearest(filepath.Dir(dir))
	}
	t.byDir[dir] = config
	return config
}

// source returns the path at which to read a file: the snapshot's, for one in server/.
func (t *tsconfigs) source(path string) string {
	if sandbox.Within(filepath.Join(t.appDir, "server"), path) && !strings.Contains(path, "/server/"+modulesDirName+"/") {
		return filepath.Join(t.root, relative(t.appDir, path))
	}
	return path
}

// watchFile leaves out the files in server/, since a change to one makes a new program.
func (t *tsconfigs) watchFile(path string) {
	if t.source(path) == path {
		t.watch = append(t.watch, path)
	}
}

func (t *tsconfigs) read(path string) (*tsconfig, error) {
	config, left := &tsconfig{options: compilerOptions{}}, maxExtended
	err := t.readInto(config, path, filepath.Dir(path), &left)
	if config.options["emitDecoratorMetadata"] == true {
		t.warnings = append(t.warnings, plugin.Problem{
			File: t.display(path), Text: "emitDecoratorMetadata has no effect, because types are stripped without being read",
			Fix: "give each decorator its type, as in @Column(\"text\"), or compile with tsc into server/",
		})
	}
	return config, err
}

// readInto merges a file into config, after those that it extends. A fault in one of those is only a warning,
// because most programs need nothing of them.
func (t *tsconfigs) readInto(config *tsconfig, path, configDir string, left *int) error {
	var file struct {
		Extends         any
		CompilerOptions compilerOptions
	}
	t.watchFile(path)
	if err := t.readJSON(t.source(path), &file); err != nil {
		return err
	}
	if len(t.job.Program.Project) > 0 && t.source(path) != path {
		file.Extends = nil // A release that keeps no merged file was made without following this.
	}
	for _, name := range stringsIn(file.Extends) {
		base := t.findBase(name, filepath.Dir(path))
		if *left--; base == "" || *left < 0 || t.readInto(config, base, configDir, left) != nil {
			if t.unread == "" {
				text := fmt.Sprintf("%q, which is missing, is not JSON, or extends itself", name)
				t.unread = t.display(path) + " extends " + text
				t.warnings = append(t.warnings,
					plugin.Problem{File: t.display(path), Text: "it extends " + text, Fix: "correct or install that file"})
			}
		}
	}
	config.merge(file.CompilerOptions, filepath.Dir(path), configDir)
	return nil
}

// findBase returns the file that a tsconfig.json in dir means by a name under "extends", or "".
func (t *tsconfigs) findBase(name, dir string) string {
	var candidates []string
	if strings.HasPrefix(name, ".") || filepath.IsAbs(name) {
		candidates = []string{within(dir, name), within(dir, name) + ".json"}
		t.watchFile(candidates[0])
		t.watchFile(candidates[1])
	} else {
		for _, moduleDir := range moduleDirsOf(dir) {
			candidates = append(candidates, t.basesInPackage(moduleDir, name)...)
		}
	}
	for _, path := range candidates {
		if t.source(path) == path {
			path = realPath(path)
		}
		isAllowed := !t.isHidden(path) && sandbox.Within(t.packages.top, path)
		if info, err := os.Stat(t.source(path)); err == nil && !info.IsDir() && isAllowed {
			return path
		}
	}
	return ""
}

func (t *tsconfigs) basesInPackage(moduleDir, name string) (paths []string) {
	var manifest struct {
		Tsconfig string
		Exports  any
	}
	dir, path := filepath.Join(moduleDir, packageName(name)), filepath.Join(moduleDir, name)
	_ = t.readJSON(filepath.Join(dir, "package.json"), &manifest) // The file may be found without it.
	exports, _ := manifest.Exports.(map[string]any)
	for _, target := range stringsIn(exports["."+strings.TrimPrefix(name, packageName(name))]) {
		if strings.HasSuffix(target, ".json") {
			paths = append(paths, filepath.Join(dir, target))
		}
	}
	return append(paths, path, path+".json", filepath.Join(path, cmp.Or(manifest.Tsconfig, tsconfigName)))
}
