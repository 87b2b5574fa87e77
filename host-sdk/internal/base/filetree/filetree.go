// Package filetree writes files whose names and links are not trusted, so that nothing leads outside their folder.
package filetree

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
	"time"
)

// CheckPath returns an error unless name is a clean, relative path that stays inside its folder.
func CheckPath(name string) error {
	if !filepath.IsLocal(name) || path.Clean(name) != name || name == "." || strings.Contains(name, "\x00") {
		return fmt.Errorf("the path %.200q leads outside, or is not in its plain form", name)
	}
	return nil
}

// StaysInside reports whether a link with that path and target leads to a place within the folder.
func StaysInside(name, target string) bool {
	return target != "" && !path.IsAbs(target) && filepath.IsLocal(path.Join(path.Dir(name), target))
}

// A Writer fills an empty folder. Its methods are for one goroutine.
type Writer struct {
	dir   string
	made  map[string]bool
	links [][2]string
}

// NewWriter takes the real path of an empty folder.
func NewWriter(dir string) *Writer { return &Writer{dir: dir, made: map[string]bool{".": true}} }

// Dir makes a folder, and those above it.
func (w *Writer) Dir(name string) error {
	if w.made[name] {
		return nil
	}
	w.made[name] = true
	if err := CheckPath(name); err != nil {
		return err
	}
	return os.MkdirAll(filepath.Join(w.dir, name), 0o700)
}

// File writes a new file. A zero modTime means now.
func (w *Writer) File(name string, content io.Reader, isExecutable bool, modTime time.Time) (size int64, err error) {
	if err := errors.Join(CheckPath(name), w.Dir(path.Dir(name))); err != nil {
		return 0, err
	}
	mode := fs.FileMode(0o600)
	if isExecutable {
		mode = 0o700
	}
	file, err := os.OpenFile(filepath.Join(w.dir, name), os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return 0, err
	}
	size, err = io.Copy(file, content)
	if err = errors.Join(err, file.Close()); err == nil && !modTime.IsZero() {
		err = os.Chtimes(file.Name(), modTime, modTime)
	}
	return size, err
}

// Link adds a symlink, which [Writer.Finish] makes. Until then there is none that a write could follow.
func (w *Writer) Link(name, target string) error {
	if err := errors.Join(CheckPath(name), w.Dir(path.Dir(name))); err != nil {
		return err
	}
	if !StaysInside(name, target) {
		return fmt.Errorf("the link %.200q leads outside", name)
	}
	// A clean target has ".." only at its start, and the link is in a real folder. So no chain of links gets out either.
	w.links = append(w.links, [2]string{name, path.Clean(target)})
	return nil
}

// Finish makes the links. It fails for one that is in the place of a file or a folder.
func (w *Writer) Finish() error {
	for _, link := range w.links {
		if err := os.Symlink(link[1], filepath.Join(w.dir, link[0])); err != nil {
			return err
		}
	}
	return nil
}
