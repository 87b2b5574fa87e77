package app

import (
	"path/filepath"
	"strings"
)

// RealPath resolves the symlinks in a path. It returns a path that does not exist unchanged.
func RealPath(path string) string {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		return target
	}
	return path
}

// Within reports whether path is dir or is inside it. Both must be clean and absolute.
func Within(dir, path string) bool {
	return dir != "" && strings.HasPrefix(path+"/", strings.TrimSuffix(dir, "/")+"/")
}
