package install

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/tierhost/tierhost/host-sdk/internal/app"
	"github.com/tierhost/tierhost/internal/usertext"
)

const makeLockfile = "make one with `npm install --package-lock-only`, in a clone with no node_modules, and commit it"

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
	lockfile = filepath.Join(app.RealPath(filepath.Dir(lockfile)), filepath.Base(lockfile))
	if err := i.rewriteLockfile(lockfile); err != nil {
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
	err = i.withoutLinks(func() error { return i.runner.Run(ctx, io.Discard, "npm", args...) })
	if err != nil && ctx.Err() == nil {
		reason, _, _ := strings.Cut(err.Error(), "Clean install a project") // Its whole usage follows.
		return errors.New(strings.TrimSpace(strings.ReplaceAll(reason, "npm error", "")))
	}
	return err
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
			makeLockfile, i.display(path))
	}
	return nil
}

func readJSON(path string, into any) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	if err := json.NewDecoder(io.LimitReader(usertext.NewReader(file), maxLockfileBytes)).Decode(into); err != nil {
		return fmt.Errorf("it is not valid JSON (%w); correct it, or have npm write it again", err)
	}
	return nil
}
