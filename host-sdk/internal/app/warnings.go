package app

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"

	"github.com/tierhost/tierhost/plugin"
)

// envFiles are where other tools look for variables.
var envFiles = []string{".env", ".env.local", ".env.development", ".env.production", ".dev.vars"}

// unreadEnvFiles warns of files beside the manifest whose variables a user may expect ops to get.
func (w *Workspace) unreadEnvFiles(s *State) (warnings []plugin.Problem) {
	for _, name := range envFiles {
		path := filepath.Join(w.SourceDir(), name)
		s.dirs.Add(path)
		if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() {
			warnings = append(warnings, plugin.Problem{
				File: name, Text: "it is not read, so ops do not get its variables",
				Fix: fmt.Sprintf("put variables in env under [tiers.%s] in plugin.toml, and set secrets with `tierhost secrets set NAME`",
					cmp.Or(s.Manifest.Language, "NAME")),
			})
		}
	}
	return warnings
}

func (w *Workspace) missingFallback(s *State) []plugin.Problem {
	host := s.Settings.Host
	if host.StaticFallback == "" {
		return nil
	}
	if _, err := os.Stat(filepath.Join(host.StaticDir, host.StaticFallback)); err == nil && host.StaticDir != "" {
		return nil
	}
	_, file := w.SettingsFile()
	return []plugin.Problem{{
		File: file, Text: fmt.Sprintf("host.static_fallback is %q, and static_dir has no such file", host.StaticFallback),
		Fix: "build the pages, or give the file's path within static_dir",
	}}
}
