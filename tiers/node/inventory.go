package node

import (
	"cmp"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tierhost/tierhost/plugin"
	"github.com/tierhost/tierhost/plugin/sandbox"
)

// usedPackages returns the folders of the packages that were bundled or left in place.
func (b *bundler) usedPackages() []string {
	dirs := maps.Clone(b.inPlace)
	for file := range b.read {
		dirs[b.packages.packageOf(file)] = true
	}
	delete(dirs, "")
	delete(dirs, b.snapshot())
	return slices.Sorted(maps.Keys(dirs))
}

// inventory lists the names and versions of the packages in use.
func (b *bundler) inventory() (found []plugin.Package) {
	for _, dir := range b.usedPackages() {
		var p plugin.Package
		if err := b.readJSON(filepath.Join(dir, "package.json"), &p); err == nil && p.Name != "" {
			found = append(found, p)
		}
	}
	slices.SortFunc(found, func(a, b plugin.Package) int {
		return cmp.Or(strings.Compare(a.Name, b.Name), strings.Compare(a.Version, b.Version))
	})
	return slices.Compact(found)
}

// neededPackages returns the folders of all the packages that the program may load. Besides those in use, these are
// the app's dependencies, which a package such as an ORM may load by name.
func (b *bundler) neededPackages() map[string]bool {
	p := b.packages
	pending := slices.Concat(b.usedPackages(), dependenciesOf(p.appDir), dependenciesOf(p.serverDir))
	if b.allInPlace || b.inPlace[b.snapshot()] { // The program imports by a computed name.
		for _, moduleDir := range p.moduleDirs {
			for _, name := range installedIn(moduleDir, false) {
				pending = append(pending, realPath(filepath.Join(moduleDir, name)))
			}
		}
	}
	needed := map[string]bool{}
	for i := 0; i < len(pending); i++ {
		if dir := pending[i]; !needed[dir] && withinAny(p.roots, dir) {
			needed[dir], pending = true, append(pending, dependenciesOf(dir)...)
		}
	}
	return needed
}

// packagePaths lists what a release must hold. All of it keeps its place relative to the app, so that imports
// resolve as they do now, whichever package manager laid it out.
func (b *bundler) packagePaths() (paths []plugin.PackagePath) {
	needed := b.neededPackages()
	lookedIn := slices.Clone(b.packages.moduleDirs)
	for dir := range needed {
		paths = append(paths, plugin.PackagePath{Path: relative(b.appDir, dir), Source: dir, Skip: []string{modulesDirName}})
		lookedIn = append(lookedIn, moduleDirsOf(dir)...)
	}
	slices.Sort(lookedIn)
	for _, moduleDir := range slices.Compact(lookedIn) {
		for _, name := range installedIn(moduleDir, false) {
			place := filepath.Join(moduleDir, name)
			if dir := realPath(place); dir != place && needed[dir] {
				paths = append(paths, plugin.PackagePath{Path: relative(b.appDir, place), LinkTo: relative(b.appDir, dir)})
			}
		}
	}
	for _, file := range b.looseFiles(len(paths) > 0) {
		paths = append(paths, plugin.PackagePath{Path: relative(b.appDir, file), Source: realPath(file)})
	}
	return paths
}

// looseFiles returns the files outside server/ and its packages that the build has read.
func (b *bundler) looseFiles(hasPackages bool) (files []string) {
	for file := range b.read {
		if b.packages.packageOf(file) == "" {
			files = append(files, file)
		}
	}
	if !hasPackages && len(files) == 0 {
		return nil
	}
	for _, file := range b.tsconfigs.watch {
		// The app's own are kept as project files.
		if exists(file) && !sandbox.Within(b.appDir, file) {
			files = append(files, file)
		}
	}
	return files
}
