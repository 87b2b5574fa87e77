package app

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
)

// ignoredName matches what tools write beside a program, and packages, which are read in place.
var ignoredName = regexp.MustCompile(`^(` +
	`node_modules|\.venv|\.git|\.hg|\.svn|\.tierhost|\.idea|\.vscode|\.DS_Store|` +
	`__pycache__|\.(mypy|pytest|ruff)_cache|\.eslintcache|\.nyc_output|\.coverage(\..*)?|htmlcov|coverage\.xml|lcov\.info|` +
	`4913|\.#.*|#.*#|\..*\.sw[a-px]|\.goutputstream-.*|sed[A-Za-z0-9]{6}|.*(~|___jb_(tmp|old)___)|` +
	`.*\.(log(\.\d+)?|py[co]|swp|tmp|crswap|tsbuildinfo)` +
	`)$`)

var (
	sourceName      = regexp.MustCompile(`\.(py|[cm]?[jt]sx?)$`)
	coverageReports = []string{"index.html", "lcov.info", "coverage-final.json"}
)

// ignored reports whether an entry of server/ is no part of the program.
func ignored(path string) bool {
	name := filepath.Base(path)
	if name != "coverage" {
		return ignoredName.MatchString(name)
	}
	// An app may well have a module of that name.
	entries, err := os.ReadDir(path)
	isSource := func(entry os.DirEntry) bool { return sourceName.MatchString(entry.Name()) }
	isReport := func(entry os.DirEntry) bool { return slices.Contains(coverageReports, entry.Name()) }
	return err == nil && (!slices.ContainsFunc(entries, isSource) || slices.ContainsFunc(entries, isReport))
}
