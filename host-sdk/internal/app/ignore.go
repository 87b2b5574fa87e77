package app

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// ignoredName matches what tools write beside a program, and packages, which are read in place.
var ignoredName = regexp.MustCompile(`^(` +
	`node_modules|\.venv|\.git|\.hg|\.svn|\.tierhost|\.idea|\.vscode|\.DS_Store|` +
	`__pycache__|\.(mypy|pytest|ruff)_cache|\.eslintcache|\.nyc_output|` +
	`\.coverage(\..*)?|htmlcov|coverage\.xml|lcov\.info|` +
	`4913|\.#.*|#.*#|\..*\.sw[a-px]|\.goutputstream-.*|.*(~|___jb_(tmp|old)___)|` +
	`.*\.(log(\.\d+)?|py[co]|swp|tmp|crswap|tsbuildinfo)` +
	`)$`)

var (
	sedTemporary = regexp.MustCompile(`^sed[A-Za-z0-9]{6}$`)
	coverageFile = regexp.MustCompile(`^(tmp|index\.html|lcov.*|clover\.xml|cobertura.*|\.?coverage.*|.*\.(info|lcov))$`)
)

// ignored reports whether an entry of server/ is excluded from the program.
// Names that an app might also use, such as coverage, need a closer check.
func ignored(path string, isDir bool) bool {
	switch name := filepath.Base(path); {
	case name == "coverage" && isDir:
		entries, _ := os.ReadDir(path)
		return len(entries) == 0 || slices.ContainsFunc(entries, func(entry os.DirEntry) bool {
			return coverageFile.MatchString(entry.Name())
		})
	case sedTemporary.MatchString(name):
		return !isDir && name != strings.ToLower(name)
	default:
		return ignoredName.MatchString(name)
	}
}
