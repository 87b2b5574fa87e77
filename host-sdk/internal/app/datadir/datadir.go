// Package datadir sets up the folder that holds an app's data.
package datadir

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"

	"github.com/tierhost/tierhost/plugin"
)

// Name is the default data directory, within the app's folder.
const Name = ".tierhost"

// AppsDir is the folder, within a data directory, of the apps that share it.
const AppsDir = "apps"

const lockFile = "host.lock"

// Prepare creates the folder, makes it private and has git ignore it. It does not change a folder that already
// has other contents, because that could hide a whole project that --data named by mistake.
func Prepare(dir string) error {
	err := os.MkdirAll(dir, 0o700)
	var entries []os.DirEntry
	if err == nil {
		entries, err = os.ReadDir(dir)
	}
	if err == nil && (len(entries) == 0 || filepath.Base(dir) == Name) {
		err = errors.Join(os.Chmod(dir, 0o700), ignoreInGit(dir))
	}
	if err != nil {
		return plugin.Errorf(plugin.CodeBadRequest,
			"cannot use the data directory: %v; name another with --data", err)
	}
	return nil
}

func ignoreInGit(dir string) error {
	path := filepath.Join(dir, ".gitignore")
	if _, err := os.Lstat(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return os.WriteFile(path, []byte("*\n"), 0o600)
}

// Claim makes this the only host that serves from dir, until the result is closed or the process ends.
func Claim(dir string) (io.Closer, error) {
	lock := flock.New(filepath.Join(dir, lockFile))
	// IsClaimed holds the lock for a moment.
	ctx, cancel := context.WithTimeout(context.Background(), 100*time.Millisecond)
	defer cancel()
	claimed, err := lock.TryLockContext(ctx, 5*time.Millisecond)
	if err != nil && ctx.Err() == nil {
		return nil, fmt.Errorf("cannot lock the data directory: %w", err)
	}
	if !claimed {
		return nil, plugin.Errorf(plugin.CodeConflict, "another host is using the data directory %s; "+
			"stop it (`tierhost status` shows its pid), or name another with --data", dir)
	}
	return lock, nil
}

// IsClaimed reports whether a host serves from dir.
func IsClaimed(dir string) (bool, error) {
	lock := flock.New(filepath.Join(dir, lockFile))
	isFree, err := lock.TryRLock()
	return !isFree, errors.Join(err, lock.Close())
}

// OfEnv returns the folder with an environment's data: dir itself for the default one, and otherwise one in it.
func OfEnv(dir, env string) string {
	if env == "" {
		return dir
	}
	return filepath.Join(dir, "envs", env)
}

// Spool returns a file in dir for receiving a body whole. It has no name, so it cannot outlive the host.
func Spool(dir, prefix string) (*os.File, error) {
	file, err := os.CreateTemp(dir, prefix)
	if err != nil {
		return nil, err
	}
	if err := os.Remove(file.Name()); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}
