package app

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// Static is an immutable snapshot of the files in static_dir that the door would serve, by their relative paths.
type Static struct {
	Files  map[string][]byte
	Digest string
}

// IsHidden reports whether a clean path, which begins with a slash, must never be served.
func IsHidden(name string) bool {
	return strings.Contains(strings.TrimPrefix(name, "/.well-known"), "/.")
}

// ReadStatic takes a snapshot of a folder, which need not exist. It skips hidden files, the data directory, and
// symlinks that leave the folder.
func ReadStatic(dir, dataDir string, maxBytes int64) (*Static, error) {
	r := staticReader{dir: dir, dataDir: RealPath(dataDir), bytesLeft: maxBytes, files: map[string][]byte{}}
	err := r.readAll()
	return NewStatic(r.files), err
}

// NewStatic returns a snapshot of files that are in memory.
func NewStatic(files map[string][]byte) *Static {
	hash := sha256.New()
	for _, name := range slices.Sorted(maps.Keys(files)) {
		fmt.Fprintf(hash, "%q %x\n", "/"+name, sha256.Sum256(files[name]))
	}
	return &Static{Files: files, Digest: fmt.Sprintf("static-%x", hash.Sum(nil))}
}

type staticReader struct {
	dir, dataDir string
	root         *os.Root
	entries      int
	bytesLeft    int64
	files        map[string][]byte
}

func (r *staticReader) readAll() (err error) {
	if info, err := os.Stat(r.dir); err != nil || !info.IsDir() || Within(r.dataDir, RealPath(r.dir)) {
		return nil
	}
	if r.root, err = os.OpenRoot(RealPath(r.dir)); err != nil {
		return err
	}
	defer r.root.Close()
	return r.read("", nil)
}

// read adds the file or folder at a URL path. ancestors holds the real paths of the folders above it.
//
// os.Root rejects every absolute symlink, even one that stays inside, so symlinks are resolved first. Reading
// through the root then guarantees that a symlink that is changed meanwhile cannot lead outside.
func (r *staticReader) read(name string, ancestors []string) error {
	r.entries++
	source := RealPath(filepath.Join(r.root.Name(), name))
	relative, err := filepath.Rel(r.root.Name(), source)
	if err != nil || IsHidden(name) || Within(r.dataDir, source) || slices.Contains(ancestors, source) {
		return nil
	}
	info, err := r.root.Stat(relative)
	switch {
	case err != nil:
		return nil // The path is missing, or is outside the root.
	case r.entries > maxEntries || info.Size() > r.bytesLeft:
		return fmt.Errorf("%s is over %d files or limits.program_bytes; "+
			"move large files elsewhere, or raise the limit in plugin.toml", r.dir, maxEntries)
	case info.Mode().IsRegular():
		data, err := r.root.ReadFile(relative)
		r.files[name[1:]] = data
		r.bytesLeft -= int64(len(data))
		return withFullPath(err, source)
	case !info.IsDir():
		return nil
	}
	children, err := r.list(relative)
	if err != nil {
		return withFullPath(err, source)
	}
	for _, child := range children {
		if err := r.read(name+"/"+child, append(slices.Clip(ancestors), source)); err != nil {
			return err
		}
	}
	return nil
}

// list returns the sorted names in a folder. fs.ReadDir would reject a folder whose name is not UTF-8.
func (r *staticReader) list(relative string) ([]string, error) {
	dir, err := r.root.Open(relative)
	if err != nil {
		return nil, err
	}
	defer dir.Close()
	names, err := dir.Readdirnames(0)
	slices.Sort(names)
	return names, err
}

// withFullPath replaces the relative path in an error from os.Root.
func withFullPath(err error, path string) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return &fs.PathError{Op: "open", Path: path, Err: pathErr.Err}
	}
	return err
}
