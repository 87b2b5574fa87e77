package app

import (
	"path"
	"slices"
	"strings"
)

// What tools keep in server/ is no part of the program. Packages are read in place. docs/ops.md has both lists.
var (
	ignoredNames = strings.Fields(`node_modules .venv .git .hg .svn .tierhost .idea .vscode
		__pycache__ .mypy_cache .pytest_cache .ruff_cache .nyc_output htmlcov`)
	// These patterns leave out files, and never a folder.
	ignoredFiles = strings.Fields(`*.log *.tmp *.pyc *.tsbuildinfo .coverage .eslintcache .DS_Store
		*~ 4913 .*.sw[a-p] *.crswap .#* #*# *___jb_tmp___ *___jb_old___`)
)

// ignored reports whether an entry of server/ is excluded from the program. Only its name decides that.
func ignored(name string, isDir bool) bool {
	return slices.Contains(ignoredNames, name) || !isDir && slices.ContainsFunc(ignoredFiles, func(pattern string) bool {
		matches, _ := path.Match(pattern, name) // The patterns are valid.
		return matches
	})
}
