package app

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/tierhost/tierhost/host-sdk/internal/base/userfile"
	"github.com/tierhost/tierhost/plugin"
)

// maxEntries bounds a walk of server/, however links multiply it.
const maxEntries = 20_000

// A Program is one whole snapshot of server/. Once read it never changes.
type Program struct {
	Entry string
	Files []plugin.File
	// Project is as in plugin.Program. Only a release has one.
	Project []plugin.File
	// Digest is the same for the same entrypoint and files.
	Digest string
	// Err is why the folder cannot be a program, if it cannot.
	Err *plugin.Error
}

// snapshot walks server/ and copies it into memory.
type snapshot struct {
	maxBytes  int64
	readPaths []string // Real paths to which links may lead.
	dataDir   string
	// stamp is told each path before that is read.
	stamp func(path string, isDir bool)

	files   []plugin.File
	sources []string // Where each of files is.
	bytes   int64
	entries int
}

func refusal(code plugin.Code, name, text, fix string) *plugin.Error {
	return plugin.ProblemsError(code, plugin.Problem{File: path.Join("server", name), Text: text, Fix: fix})
}

func unreadable(name string, err error) *plugin.Error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	}
	if errors.Is(err, syscall.ELOOP) {
		return refusal(plugin.CodeUpstreamFailed, name, "it is a symlink loop", "remove the link")
	}
	return refusal(plugin.CodeUpstreamFailed, name, "cannot read it: "+err.Error(), "check the path and its permissions")
}

func (s *snapshot) take(serverDir string, manifest *Manifest) *Program {
	p := &Program{Entry: manifest.Entry}
	s.stamp(serverDir, true)
	root, err := filepath.EvalSymlinks(serverDir)
	if err != nil {
		p.Err = unreadable("", err)
		return p
	}
	s.readPaths = append(s.readPaths, root)
	// Nothing is read until the walk has shown that all of it fits.
	if p.Err = s.walk("", []string{root}); p.Err != nil {
		return p
	}
	var names []string
	for i, file := range s.files {
		if file.Data, err = os.ReadFile(s.sources[i]); err != nil {
			p.Err = unreadable(file.Path, err)
			return p
		}
		p.Files, names = append(p.Files, file), append(names, "server/"+file.Path)
	}
	p.seal()
	if entry := "server/" + p.Entry; !slices.Contains(names, entry) {
		p.Err = plugin.ProblemsError(plugin.CodeUpstreamFailed, plugin.Problem{
			File: ManifestName, Line: manifest.EntryLine, Text: "the entrypoint " + entry + " does not exist", Fix: userfile.Suggest(entry, names),
		})
	}
	return p
}

// walk lists the folder called name. trail holds the real paths from server/ down to it.
func (s *snapshot) walk(name string, trail []string) *plugin.Error {
	dir := trail[len(trail)-1]
	entries, err := os.ReadDir(dir)
	if err != nil {
		return unreadable(name, err)
	}
	for _, entry := range entries {
		source := filepath.Join(dir, entry.Name())
		if entry.Name() == "coverage" {
			s.stamp(source, true) // Whether it is ignored depends on what it holds.
		}
		if ignored(source, entry.IsDir()) {
			continue
		}
		if s.entries++; s.entries > maxEntries {
			return refusal(plugin.CodePayloadTooLarge, "", fmt.Sprintf("it holds over %d files and folders", maxEntries), "move what ops do not need out of it")
		}
		if err := s.visit(path.Join(name, entry.Name()), source, entry.Type(), trail); err != nil {
			return err
		}
	}
	return nil
}

func (s *snapshot) visit(name, source string, kind fs.FileMode, trail []string) *plugin.Error {
	s.stamp(source, kind.IsDir())
	info, err := os.Stat(source)
	if err == nil && kind&fs.ModeSymlink != 0 {
		source, err = filepath.EvalSymlinks(source)
	}
	holdsSource := func(dir string) bool { return Within(dir, source) }
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil // A link to nothing, or a file that has just gone.
	case err != nil:
		return unreadable(name, err)
	case slices.ContainsFunc(trail, func(dir string) bool { return Within(source, dir) }):
		return unreadable(name, syscall.ELOOP)
	case Within(s.dataDir, source):
		return nil
	case !slices.ContainsFunc(s.readPaths, holdsSource):
		return refusal(plugin.CodeUpstreamFailed, name, "it is a symlink to "+source+", outside server/ and read_paths",
			"move that into server/, or add it to the tier's read_paths in plugin.toml")
	case info.IsDir():
		return s.walk(name, append(slices.Clip(trail), source))
	case !info.Mode().IsRegular():
		return nil
	}
	if s.bytes += info.Size(); s.bytes > s.maxBytes {
		return refusal(plugin.CodePayloadTooLarge, name, fmt.Sprintf("with it, server/ is over limits.program_bytes (%d)", s.maxBytes),
			"move large files to read_paths, or raise the limit in plugin.toml")
	}
	s.files, s.sources = append(s.files, plugin.File{Path: name}), append(s.sources, source)
	return nil
}

// Within reports whether path is dir or lies beneath it. Both are clean and absolute.
func Within(dir, path string) bool {
	return dir != "" && strings.HasPrefix(path+"/", strings.TrimSuffix(dir, "/")+"/")
}
