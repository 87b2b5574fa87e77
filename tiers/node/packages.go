package node

import (
	"encoding/json"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tierhost/tierhost/plugin/sandbox"
)

const modulesDirName = "node_modules"

// installMarkers are rewritten by npm, pnpm and Yarn whenever they install.
var installMarkers = []string{".package-lock.json", ".modules.yaml", ".yarn-integrity", ".yarn-state.yml"}

// packages says where an app's packages are.
type packages struct {
	appDir     string
	moduleDirs []string // Where a bare import in server/ is looked up, nearest first.
	roots      []string // Real folders that hold packages: node_modules and the targets of links in them.
	watch      []string
}

func findPackages(appDir string) *packages {
	p := &packages{appDir: realPath(appDir)}
	// A linked server/ may have packages of its own where it really is.
	for _, dir := range slices.Concat(moduleDirsOf(filepath.Join(p.appDir, "server")), moduleDirsOf(realPath(filepath.Join(p.appDir, "server")))) {
		if !slices.Contains(p.moduleDirs, dir) {
			p.moduleDirs = append(p.moduleDirs, dir)
			p.watch = append(p.watch, dir)
			p.addModuleDir(dir)
		}
	}
	return p
}

// moduleDirsOf lists the folders in which Node looks for what a file in dir imports.
func moduleDirsOf(dir string) []string {
	var dirs []string
	for ; ; dir = filepath.Dir(dir) {
		if filepath.Base(dir) != modulesDirName {
			dirs = append(dirs, filepath.Join(dir, modulesDirName))
		}
		if dir == filepath.Dir(dir) {
			return dirs
		}
	}
}

func (p *packages) addModuleDir(dir string) {
	dir, err := filepath.EvalSymlinks(dir)
	if err != nil || !p.addRoot(dir) {
		return
	}
	for _, marker := range installMarkers {
		p.watch = append(p.watch, filepath.Join(dir, marker))
	}
	p.followLinks(dir)
}

// addRoot skips what holds the app itself, as a workspace's link to it does.
func (p *packages) addRoot(dir string) bool {
	if slices.Contains(p.roots, dir) || sandbox.Within(dir, p.appDir) {
		return false
	}
	p.roots = append(p.roots, dir)
	return true
}

func (p *packages) followLinks(dir string) {
	entries, _ := os.ReadDir(dir) // What cannot be listed holds no package.
	for _, entry := range entries {
		path := filepath.Join(dir, entry.Name())
		switch {
		case entry.IsDir() && strings.HasPrefix(entry.Name(), "@"):
			p.watch = append(p.watch, path)
			p.followLinks(path)
		case entry.Type()&fs.ModeSymlink != 0 && exists(filepath.Join(path, "package.json")):
			if target := realPath(path); !withinAny(p.roots, target) && p.addRoot(target) {
				for _, dir := range moduleDirsOf(target) {
					p.addModuleDir(dir)
				}
			}
		}
	}
}

// packageOf gives the folder of the package that holds file, or "".
func (p *packages) packageOf(file string) string {
	if !withinAny(p.roots, file) {
		return ""
	}
	for dir := filepath.Dir(file); dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		parent := filepath.Dir(dir)
		if strings.HasPrefix(filepath.Base(parent), "@") {
			parent = filepath.Dir(parent)
		}
		if filepath.Base(parent) == modulesDirName || slices.Contains(p.roots, dir) {
			return dir
		}
	}
	return ""
}

// dependenciesOf gives the folders of the installed packages that the one in dir declares.
func dependenciesOf(dir string) []string {
	var declared struct{ Dependencies, PeerDependencies, OptionalDependencies map[string]any }
	if text, err := os.ReadFile(filepath.Join(dir, "package.json")); err == nil {
		_ = json.Unmarshal(text, &declared) // Node reports a broken one when it loads the package.
	}
	var found []string
	for _, names := range []map[string]any{declared.Dependencies, declared.PeerDependencies, declared.OptionalDependencies} {
		for name := range names {
			for _, moduleDir := range moduleDirsOf(dir) {
				if target, err := filepath.EvalSymlinks(filepath.Join(moduleDir, name)); err == nil {
					found = append(found, target)
					break
				}
			}
		}
	}
	return found
}

// installCommand is how this app adds a package, going by its lock file.
func (p *packages) installCommand() string {
	for _, moduleDir := range p.moduleDirs {
		switch dir := filepath.Dir(moduleDir); {
		case exists(filepath.Join(dir, "package-lock.json")):
			return "npm install"
		case exists(filepath.Join(dir, "pnpm-lock.yaml")):
			return "pnpm add"
		case exists(filepath.Join(dir, "yarn.lock")):
			return "yarn add"
		}
	}
	return "npm install"
}

// packageName reads "@scope/name/file" as "@scope/name" and "name/file" as "name".
func packageName(specifier string) string {
	parts := strings.Split(specifier, "/")
	if strings.HasPrefix(specifier, "@") && len(parts) > 1 {
		return parts[0] + "/" + parts[1]
	}
	return parts[0]
}

func withinAny(dirs []string, path string) bool {
	return slices.ContainsFunc(dirs, func(dir string) bool { return sandbox.Within(dir, path) })
}

func realPath(path string) string {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		return target
	}
	return path
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
