package install

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tierhost/tierhost/host-sdk/internal/app"
	"github.com/tierhost/tierhost/internal/usertext"
)

var npmFlags = []string{
	"--omit=dev", "--ignore-scripts", "--no-bin-links", "--no-audit", "--no-fund", "--no-update-notifier", "--loglevel=error",
	// Some versions of npm run "prepare" for a dependency from git or a folder in spite of --ignore-scripts.
	"--script-shell=/usr/bin/false", "--git=/usr/bin/false",
}

func (i installer) node(ctx context.Context) error {
	lockfile := i.find("npm-shrinkwrap.json", "package-lock.json")
	if lockfile == "" {
		return i.checkNoDependencies()
	}
	if err := i.checkLockfile(lockfile); err != nil {
		return fmt.Errorf("%s: %w", i.display(lockfile), err)
	}
	// The repository's own settings could name programs to run. With --prefix, npm would look for the global ones there too.
	dir := filepath.Dir(lockfile)
	if err := os.RemoveAll(filepath.Join(dir, ".npmrc")); err != nil {
		return err
	}
	globalSettings, err := i.runner.Output(ctx, "npm", "config", "get", "globalconfig")
	if err != nil {
		return err
	}
	args := append([]string{"ci", "--prefix=" + dir, "--globalconfig=" + globalSettings}, npmFlags...)
	return i.runner.Run(ctx, io.Discard, "npm", args...)
}

// checkNoDependencies is for a repository with no lockfile. It may have its packages committed.
func (i installer) checkNoDependencies() error {
	path := i.find("package.json")
	if path == "" || i.find("node_modules") != "" {
		return nil
	}
	var project struct{ Dependencies map[string]any }
	if err := readJSON(path, &project); err != nil {
		return fmt.Errorf("%s: %w", i.display(path), err)
	}
	if len(project.Dependencies) > 0 {
		return fmt.Errorf("%s has dependencies, and there is no package-lock.json; "+
			"run `npm install --package-lock-only` and commit it, even if you use pnpm or Yarn", i.display(path))
	}
	return nil
}

// checkLockfile accepts only packages that come from a web address or from the repository.
func (i installer) checkLockfile(path string) error {
	var lock struct {
		Packages map[string]struct {
			Resolved string
			Dev      bool
		}
	}
	if err := readJSON(path, &lock); err != nil {
		return err
	}
	if lock.Packages == nil {
		return fmt.Errorf("it is from npm 6 or earlier; run `npm install --lockfile-version 3`, and commit it")
	}
	isInside := func(name string) bool {
		return !strings.ContainsAny(name, ":%~\\") && !filepath.IsAbs(name) && app.Within(i.Root, filepath.Join(filepath.Dir(path), name))
	}
	for _, place := range slices.Sorted(maps.Keys(lock.Packages)) {
		p := lock.Packages[place]
		isWeb := strings.HasPrefix(p.Resolved, "https://") || strings.HasPrefix(p.Resolved, "http://")
		if !isInside(place) || !p.Dev && !isWeb && !isInside(strings.TrimPrefix(p.Resolved, "file:")) {
			return fmt.Errorf("%.200q comes from git or from outside the repository; "+
				"install it from a registry, or commit it as a tarball", place)
		}
	}
	return nil
}

func readJSON(path string, into any) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	return json.NewDecoder(io.LimitReader(usertext.NewReader(file), maxLockfileBytes)).Decode(into)
}
