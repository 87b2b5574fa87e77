package tier

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tierhost/tierhost/host-sdk/internal/app"
	"github.com/tierhost/tierhost/host-sdk/internal/app/config"
	"github.com/tierhost/tierhost/host-sdk/internal/base/userfile"
	"github.com/tierhost/tierhost/plugin"
)

// BinaryPrefix comes before a tier's name in the name of its binary.
const BinaryPrefix = "tierhost-tier-"

// PluginDir returns the host's own plugin directory, which need not exist.
func PluginDir() (string, error) {
	if dir := os.Getenv("TIERHOST_PLUGIN_DIR"); dir != "" {
		return filepath.Abs(dir)
	}
	dir, err := os.UserConfigDir()
	if err != nil {
		return "", fmt.Errorf("%w; set TIERHOST_PLUGIN_DIR", err)
	}
	return filepath.Join(dir, "tierhost", "plugins"), nil
}

// HostDirs lists the folders that are searched for tiers after plugin_dirs: the embedding
// host's folders, the plugin directory, and the folder of this program.
func HostDirs(embedders []string) []string {
	dirs := slices.Clone(embedders)
	if dir, err := PluginDir(); err == nil {
		dirs = append(dirs, dir)
	}
	if self, err := os.Executable(); err == nil {
		if self, err = filepath.EvalSymlinks(self); err == nil {
			dirs = append(dirs, filepath.Dir(self))
		}
	}
	return dirs
}

// searchPath is the folders that are searched for tiers, in order.
type searchPath []string

// candidates lists the paths at which a tier's binary may be, in order.
func (dirs searchPath) candidates(name string) []string {
	paths := make([]string, len(dirs))
	for i, dir := range dirs {
		paths[i] = filepath.Join(dir, BinaryPrefix+name)
	}
	return paths
}

// find returns the path of the first binary for a tier, or "".
func (dirs searchPath) find(name string) string {
	for _, path := range dirs.candidates(name) {
		if info, err := os.Stat(path); err == nil && !info.IsDir() {
			return path
		}
	}
	return ""
}

// entries lists the paths in the folders that are named like a tier's binary.
func (dirs searchPath) entries() (paths []string) {
	for _, dir := range dirs {
		entries, _ := os.ReadDir(dir) // The folder need not exist.
		for _, entry := range entries {
			if name, ok := strings.CutPrefix(entry.Name(), BinaryPrefix); ok && config.TierName.MatchString(name) {
				paths = append(paths, filepath.Join(dir, entry.Name()))
			}
		}
	}
	return paths
}

// names lists the installed tiers, sorted.
func (dirs searchPath) names() (names []string) {
	for _, path := range dirs.entries() {
		if name := strings.TrimPrefix(filepath.Base(path), BinaryPrefix); dirs.find(name) != "" {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// explainMissing returns the error for a tier with no binary. It points at the manifest if that names the tier.
func (r *Registry) explainMissing(name string) error {
	dirs := r.searchPath()
	problem := plugin.Problem{
		Text: fmt.Sprintf("there is no tier named %q, as %s%s is not in %s",
			name, BinaryPrefix, name, strings.Join(dirs, " or ")),
		Fix: "add it with `tierhost tiers install`",
	}
	if names := dirs.names(); len(names) > 0 {
		problem.Fix += ", or " + userfile.Suggest(name, names)
	}
	if line := r.state().Manifest.LineOfLanguage(name); line > 0 {
		problem.File, problem.Line = app.ManifestName, line
	}
	return plugin.ProblemsError(plugin.CodeUnavailable, problem)
}
