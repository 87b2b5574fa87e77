package sandbox

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// Readable makes the list for [Policy.Read]: the system's libraries and the
// given paths, with links resolved and what does not exist left out. The kernel
// only adds rights, so a folder that holds a hidden one is replaced by its other entries.
func Readable(paths, hidden []string) []string {
	hidden = resolve(hidden)
	var readable []string
	for _, path := range resolve(slices.Concat(systemPaths, paths)) {
		covered := slices.ContainsFunc(readable, func(dir string) bool { return Within(dir, path) })
		if !covered {
			readable = appendExcept(readable, path, hidden)
		}
	}
	return readable
}

// Within reports whether path is dir or lies beneath it. Both must be clean.
func Within(dir, path string) bool {
	return path == dir || strings.HasPrefix(path, strings.TrimSuffix(dir, "/")+"/")
}

// resolve returns real paths, each folder before its contents.
func resolve(paths []string) []string {
	var resolved []string
	for _, path := range paths {
		if target, err := filepath.EvalSymlinks(path); err == nil {
			resolved = append(resolved, target)
		}
	}
	slices.Sort(resolved)
	return slices.Compact(resolved)
}

func appendExcept(readable []string, path string, hidden []string) []string {
	if slices.ContainsFunc(hidden, func(dir string) bool { return Within(dir, path) }) {
		return readable
	}
	if !slices.ContainsFunc(hidden, func(dir string) bool { return Within(path, dir) }) {
		return append(readable, path)
	}
	entries, _ := os.ReadDir(path) // A folder that cannot be listed stays unreadable.
	for _, entry := range entries {
		if entry.Type()&fs.ModeSymlink == 0 {
			readable = appendExcept(readable, filepath.Join(path, entry.Name()), hidden)
		}
	}
	return readable
}
