package install

import (
	"io/fs"
	"os"
	"path/filepath"

	"github.com/tierhost/tierhost/host-sdk/internal/app"
)

// withoutLinks runs an installer while the checkout has no links, which could lead its reads and writes astray. Then it
// puts them back, and removes each link, old or new, that does not lead to a place inside.
func (i installer) withoutLinks(install func() error) error {
	targets := map[string]string{}
	err := i.eachLink(func(path string) (err error) {
		if targets[path], err = os.Readlink(path); err != nil {
			return err
		}
		return os.Remove(path)
	})
	if err == nil {
		err = install()
	}
	if err != nil {
		return err
	}
	for path, target := range targets {
		if dir := filepath.Dir(path); app.RealPath(dir) == dir {
			_ = os.Symlink(target, path) // The installer may have removed its folder, or taken its place.
		}
	}
	return i.eachLink(func(path string) error {
		if target, err := filepath.EvalSymlinks(path); err == nil && app.Within(i.Root, target) {
			return nil
		}
		return os.Remove(path)
	})
}

func (i installer) eachLink(visit func(path string) error) error {
	return filepath.WalkDir(i.Root, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type()&fs.ModeSymlink != 0 {
			err = visit(path)
		}
		return err
	})
}
