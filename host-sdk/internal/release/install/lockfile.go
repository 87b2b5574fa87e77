package install

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tierhost/tierhost/host-sdk/internal/app"
)

// lockedPackages are the entries of an npm lockfile, by their places. They are maps because a struct would match its
// keys in any case, and npm does not.
type lockedPackages map[string]map[string]any

// rewriteLockfile checks a lockfile, and writes what it has checked, so that npm cannot read it differently.
func (i installer) rewriteLockfile(path string) error {
	var lock map[string]json.RawMessage
	var packages lockedPackages
	if err := readJSON(path, &lock); err != nil {
		return err
	}
	if json.Unmarshal(lock["packages"], &packages) != nil || packages == nil {
		return errors.New("it is not from npm 7 or later; delete it, " + makeLockfile)
	}
	for _, place := range slices.Sorted(maps.Keys(packages)) {
		if err := i.checkLocked(filepath.Dir(path), packages, place); err != nil {
			return err
		}
		delete(packages[place], "hasShrinkwrap") // npm would follow that unchecked lockfile, whose entries are here too.
	}
	text, _ := json.Marshal(map[string]any{"lockfileVersion": 3, "packages": packages}) // It was decoded from JSON.
	return errors.Join(os.Remove(path), os.WriteFile(path, text, 0o600))
}

// checkLocked accepts only a package that comes from a web address or from the repository, and goes into it.
func (i installer) checkLocked(dir string, packages lockedPackages, place string) error {
	if strings.Contains(place, "node_modules/.pnpm/") {
		return errors.New("it was made from pnpm's node_modules; delete it, " + makeLockfile)
	}
	links := func(path string) bool {
		name, _ := filepath.Rel(dir, path) // Both are absolute.
		return packages[name]["link"] != nil && packages[name]["link"] != false
	}
	// A path through one of npm's own links is not where it seems to be.
	isInside := func(name string) bool {
		path := filepath.Join(dir, name)
		for parent := filepath.Dir(path); app.Within(i.Root, parent); parent = filepath.Dir(parent) {
			if links(parent) {
				return false
			}
		}
		return !strings.ContainsAny(name, ":%~\\") && !filepath.IsAbs(name) && app.Within(i.Root, path)
	}
	entry := packages[place]
	source, _ := entry["resolved"].(string)
	isRemote := strings.HasPrefix(source, "https://") || strings.HasPrefix(source, "http://") ||
		entry["dev"] == true && strings.HasPrefix(source, "git") // That one is not installed.
	isRemote = isRemote && strings.Contains(source, "://") && !links(filepath.Join(dir, place))
	isPlain := place == "" || filepath.Clean(place) == place
	if !isPlain || !isInside(place) || !isRemote && !isInside(strings.TrimPrefix(source, "file:")) {
		return fmt.Errorf("%.200q comes from git or from outside the repository; "+
			"install it from a registry, or commit it as a tarball", place)
	}
	return nil
}
