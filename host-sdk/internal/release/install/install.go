// Package install puts the packages of a git commit into its checkout. The installers run outside the sandbox, so they
// get only what cannot make them run the repository's code, or its packages'.
package install

import (
	"context"
	"fmt"
	"os"
	"path/filepath"

	"github.com/tierhost/tierhost/host-sdk/internal/app"
	"github.com/tierhost/tierhost/host-sdk/internal/base/command"
	"github.com/tierhost/tierhost/host-sdk/internal/tier"
)

const maxLockfileBytes = 64 << 20

// An installer works on one checkout.
type installer struct {
	app.Tree
	runner command.Runner
	tiers  *tier.Registry
}

// Packages installs from the lockfile of each language. Other languages than Node and Python get nothing.
// hostDir is the host's own folder, and tiers are its own too.
func Packages(ctx context.Context, checkout app.Tree, languages []string, hostDir string, tiers *tier.Registry) error {
	i := installer{checkout, command.Runner{Dir: hostDir, Env: command.Environment()}, tiers}
	for _, language := range languages {
		var err error
		switch language {
		case "node":
			err = i.node(ctx)
		case "python":
			err = i.python(ctx)
		}
		if err != nil {
			return fmt.Errorf("cannot install its packages: %w", err)
		}
	}
	return nil
}

// find returns the nearest of the files from server/ up to the top of the repository, or "".
func (i installer) find(names ...string) string {
	for dir := filepath.Join(i.AppDir, "server"); app.Within(i.Root, dir); dir = filepath.Dir(dir) {
		for _, name := range names {
			if _, err := os.Stat(filepath.Join(dir, name)); err == nil {
				return filepath.Join(dir, name)
			}
		}
	}
	return ""
}

// display returns a file's path in the repository.
func (i installer) display(path string) string {
	name, _ := filepath.Rel(i.Root, path) // Both are absolute.
	return name
}
