// Package scratch gives a host a private temporary folder, and removes those left by hosts that were killed.
package scratch

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"

	"github.com/tierhost/tierhost/plugin"
)

const (
	prefix = "tierhost-run-"
	// maxBaseBytes leaves room for a socket's name within the limit of 104 bytes on its path.
	maxBaseBytes = 40
)

// A Dir is a scratch folder. A lock on the folder itself shows that its host is alive.
type Dir struct {
	Path string
	// SocketDir has a path short enough for unix sockets. It equals Path if Path is short enough.
	SocketDir string

	mu    sync.Mutex
	locks []*os.File
}

// New makes a scratch folder in the temporary folder.
func New() (*Dir, error) {
	d := &Dir{}
	base, err := filepath.EvalSymlinks(os.TempDir())
	if err == nil {
		base, err = filepath.Abs(base)
	}
	if err == nil {
		d.Path, err = d.claim(base)
	}
	d.SocketDir = d.Path
	if err == nil && len(base) > maxBaseBytes {
		d.SocketDir, err = d.claim("/tmp")
	}
	if err != nil {
		err = fmt.Errorf("cannot make a scratch folder: %w; set TMPDIR to a folder that you can write", err)
		return nil, errors.Join(err, d.Remove())
	}
	return d, nil
}

func (d *Dir) claim(base string) (path string, err error) {
	removeAbandoned(base)
	// Another host may remove the new folder as abandoned before it is locked.
	for range 10 {
		if path, err = os.MkdirTemp(base, prefix); err != nil {
			return "", err
		}
		var held *os.File
		if held, err = lock(path); err == nil {
			d.locks = append(d.locks, held)
			return path, nil
		}
	}
	return "", err
}

// lock locks a folder. It fails if the folder is already locked or belongs to another user.
func lock(path string) (*os.File, error) {
	dir, err := os.OpenFile(path, os.O_RDONLY|syscall.O_DIRECTORY|syscall.O_NOFOLLOW, 0)
	if err != nil {
		return nil, err
	}
	var info os.FileInfo
	if err = syscall.Flock(int(dir.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); err == nil {
		info, err = os.Lstat(path)
	}
	if err == nil && int(info.Sys().(*syscall.Stat_t).Uid) != os.Geteuid() {
		err = os.ErrPermission
	}
	if err != nil {
		return nil, errors.Join(err, dir.Close())
	}
	return dir, nil
}

// removeAbandoned removes unlocked scratch folders. It ignores errors, because the next start tries again.
func removeAbandoned(base string) {
	entries, _ := os.ReadDir(base)
	for _, entry := range entries {
		number, ours := strings.CutPrefix(entry.Name(), prefix)
		if !ours || strings.Trim(number, "0123456789") != "" {
			continue
		}
		if abandoned, err := lock(filepath.Join(base, entry.Name())); err == nil {
			_, _ = plugin.RemoveScratch(abandoned.Name()), abandoned.Close()
		}
	}
}

// Restore makes the folder again if something has deleted it, as the cleaners of temporary files do.
func (d *Dir) Restore() error {
	d.mu.Lock()
	defer d.mu.Unlock()
	for i, held := range d.locks {
		locked, _ := held.Stat() // Without it, the folder counts as deleted.
		if found, err := os.Lstat(held.Name()); err == nil && os.SameFile(locked, found) {
			continue
		}
		err := os.MkdirAll(held.Name(), 0o700)
		var again *os.File
		if err == nil {
			again, err = lock(held.Name())
		}
		if err != nil {
			return fmt.Errorf("its scratch folder was deleted, and cannot be made again: %w", err)
		}
		d.locks[i], _ = again, held.Close()
	}
	return nil
}

// Remove deletes the folder. No process may still be using it.
func (d *Dir) Remove() (err error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, held := range d.locks {
		err = errors.Join(err, plugin.RemoveScratch(held.Name()), held.Close())
	}
	d.locks = nil
	return err
}
