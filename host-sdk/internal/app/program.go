package app

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"syscall"

	"github.com/tierhost/tierhost/host-sdk/internal/base/userfile"
	"github.com/tierhost/tierhost/host-sdk/internal/base/watch"
	"github.com/tierhost/tierhost/plugin"
)

// maxEntries bounds a walk of server/, in which symlinks can repeat a folder many times.
const maxEntries = 20_000

// A Program is a complete, immutable snapshot of server/.
type Program struct {
	Connections bool   // Whether its manifest declares any. A tier then gets HTTP clients ready.
	Entry       string // The server's.
	Files       []plugin.File
	// Project is described at [plugin.Program]. Only a release has one.
	Project []plugin.File
	// Checkout is set for a program that is read from one.
	Checkout Tree
	// Digest is a hash of the entrypoint and the files.
	Digest string
	// Err is set if the folder is not a valid program.
	Err *plugin.Error
}

// snapshot walks server/ and copies it into memory.
type snapshot struct {
	maxBytes  int64
	readPaths []string // Real paths that symlinks may point into.
	dataDir   string
	// Each path is added to one of these sets before it is read.
	fileStamps, dirStamps *watch.Set

	files   []plugin.File
	sources []string // The real path of each entry of files.
	bytes   int64
	entries int
}

func programError(code plugin.Code, name, text, fix string) *plugin.Error {
	return plugin.ProblemsError(code, plugin.Problem{File: path.Join("server", name), Text: text, Fix: fix})
}

func unreadable(name string, err error) *plugin.Error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	}
	if errors.Is(err, syscall.ELOOP) {
		return programError(plugin.CodeUpstreamFailed, name, "it is a symlink loop", "remove the link")
	}
	return programError(plugin.CodeUpstreamFailed, name, "cannot read it: "+err.Error(),
		"check the path and its permissions")
}

func (s *snapshot) take(serverDir string, manifest *Manifest) *Program {
	p := newProgram(manifest)
	s.dirStamps.Add(serverDir)
	root, err := filepath.EvalSymlinks(serverDir)
	if err != nil {
		p.Err = unreadable("", err)
		return p
	}
	s.readPaths = append(s.readPaths, root)
	// Nothing is read until the walk has shown that the program is within the limits.
	if p.Err = s.walk("", []string{root}); p.Err != nil {
		return p
	}
	var names []string
	for i, file := range s.files {
		file.Data, err = os.ReadFile(s.sources[i])
		if errors.Is(err, fs.ErrNotExist) {
			continue // It was a tool's temporary file. Its stamp has changed, so the folder is read again.
		}
		if err != nil {
			p.Err = unreadable(file.Path, err)
			return p
		}
		p.Files, names = append(p.Files, file), append(names, "server/"+file.Path)
	}
	p.seal()
	var missing []plugin.Problem
	for _, e := range manifest.Entrypoints {
		if entry := "server/" + e.Entry; e.Entry != "" && !slices.Contains(names, entry) {
			missing = append(missing, plugin.Problem{
				File: ManifestName, Line: e.EntryLine,
				Text: "the entrypoint " + entry + " does not exist", Fix: userfile.Suggest(entry, names),
			})
		}
	}
	if len(missing) > 0 {
		p.Err = plugin.ProblemsError(plugin.CodeUpstreamFailed, missing...)
	}
	return p
}

// walk lists the folder called name. ancestors holds the real paths from server/ down to it.
func (s *snapshot) walk(name string, ancestors []string) *plugin.Error {
	dir := ancestors[len(ancestors)-1]
	entries, err := os.ReadDir(dir)
	if err != nil {
		return unreadable(name, err)
	}
	for _, entry := range entries {
		source := filepath.Join(dir, entry.Name())
		if ignored(entry.Name(), entry.IsDir()) {
			continue
		}
		s.entries++
		if s.entries > maxEntries {
			return programError(plugin.CodePayloadTooLarge, "",
				fmt.Sprintf("it holds over %d files and folders", maxEntries), "move what ops do not need out of it")
		}
		if err := s.visit(path.Join(name, entry.Name()), source, entry.Type(), ancestors); err != nil {
			return err
		}
	}
	return nil
}

func (s *snapshot) stamp(path string, kind fs.FileMode) {
	switch {
	case path == s.dataDir || kind&fs.ModeSymlink != 0 && RealPath(path) == s.dataDir:
		s.dirStamps.AddIdentity(path, watch.StampOf(path)) // The host's own writes must not cause a reload.
	case kind.IsDir():
		s.dirStamps.Add(path)
	default:
		s.fileStamps.Add(path)
	}
}

func (s *snapshot) visit(name, source string, kind fs.FileMode, ancestors []string) *plugin.Error {
	s.stamp(source, kind)
	info, err := os.Stat(source)
	if err == nil && kind&fs.ModeSymlink != 0 {
		source, err = filepath.EvalSymlinks(source)
	}
	containsSource := func(dir string) bool { return Within(dir, source) }
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil // A dangling symlink, or a file that was just removed.
	case err != nil:
		return unreadable(name, err)
	case slices.ContainsFunc(ancestors, func(dir string) bool { return Within(source, dir) }):
		return unreadable(name, syscall.ELOOP)
	case Within(s.dataDir, source):
		return nil
	case !slices.ContainsFunc(s.readPaths, containsSource):
		return programError(plugin.CodeUpstreamFailed, name,
			"it is a symlink to "+source+", outside server/ and read_paths",
			"move that into server/, or add it to the tier's read_paths in plugin.toml")
	case info.IsDir():
		return s.walk(name, append(slices.Clip(ancestors), source))
	case !info.Mode().IsRegular():
		return nil
	}
	s.bytes += info.Size()
	if s.bytes > s.maxBytes {
		return programError(plugin.CodePayloadTooLarge, name,
			fmt.Sprintf("with it, server/ is over limits.program_bytes (%d)", s.maxBytes),
			"move large files to read_paths, or raise the limit in plugin.toml")
	}
	s.files, s.sources = append(s.files, plugin.File{Path: name}), append(s.sources, source)
	return nil
}
