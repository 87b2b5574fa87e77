package python

import (
	"encoding/json"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tierhost/tierhost/plugin/sandbox"
	"github.com/tierhost/tierhost/plugin/worker"
)

// packagePaths lists the site directories, and the folders of the packages that
// are installed there by reference. One that holds the app is left out: it
// would open the app's source and its secrets to every op.
func packagePaths(siteDirs []string, appDir string) []string {
	var linked []string
	for _, dir := range siteDirs {
		entries, _ := os.ReadDir(dir) // Python lists site directories that do not exist.
		for _, entry := range entries {
			path := filepath.Join(dir, entry.Name())
			switch {
			case entry.Type()&fs.ModeSymlink != 0:
				linked = append(linked, path)
			case strings.HasSuffix(path, ".pth"):
				linked = append(linked, pathFileEntries(path)...)
			case strings.HasSuffix(path, ".dist-info"):
				linked = append(linked, editableSource(path)...)
			}
		}
	}
	server, err := filepath.EvalSymlinks(filepath.Join(appDir, "server"))
	if err != nil {
		server = appDir
	}
	return append(slices.DeleteFunc(linked, func(path string) bool {
		path, err := filepath.EvalSymlinks(path)
		return err != nil || sandbox.Within(path, appDir) || sandbox.Within(path, server)
	}), siteDirs...)
}

func pathFileEntries(path string) []string {
	text, _ := os.ReadFile(path) // Python skips one that it cannot read, too.
	var dirs []string
	for line := range strings.Lines(string(text)) {
		line = strings.TrimSpace(line)
		if line == "" || line[0] == '#' || strings.HasPrefix(line, "import ") {
			continue
		}
		if !filepath.IsAbs(line) {
			line = filepath.Join(filepath.Dir(path), line)
		}
		dirs = append(dirs, line)
	}
	return dirs
}

// editableSource reads the record that PEP 610 has installers keep.
func editableSource(distInfo string) []string {
	var record struct {
		URL     string
		DirInfo struct{ Editable bool } `json:"dir_info"`
	}
	text, err := os.ReadFile(filepath.Join(distInfo, "direct_url.json"))
	if err != nil || json.Unmarshal(text, &record) != nil || !record.DirInfo.Editable {
		return nil
	}
	source, err := url.Parse(record.URL)
	if err != nil || source.Scheme != "file" {
		return nil
	}
	return []string{source.Path}
}

// installCommand is how this app adds a package, when run in its folder. It is empty for a program that brings its own.
func installCommand(job worker.Job) string {
	appDir, python := job.Config.AppDir, job.Runtime.Path
	switch {
	case job.Program.Root != "":
		return ""
	case exists(filepath.Join(appDir, "uv.lock")):
		return "uv add"
	case python == filepath.Join(appDir, ".venv/bin/python"):
		return ".venv/bin/python -m pip install"
	case exists(filepath.Join(python, "../../pyvenv.cfg")) || exists(filepath.Join(python, "../../conda-meta")):
		return "'" + strings.ReplaceAll(python, "'", `'\''`) + "' -m pip install"
	}
	return "python3 -m venv .venv && .venv/bin/python -m pip install"
}
