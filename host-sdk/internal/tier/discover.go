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

// BinaryPrefix and a tier's name make the name of its binary.
const BinaryPrefix = "tierhost-tier-"

// PluginDir is the host's own plugin directory, which need not exist.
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

// HostDirs lists where tiers are looked for after plugin_dirs: in the embedding
// host's folders, in the plugin directory, and beside this program.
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

// searchPath is the folders in which tiers are looked for, in order.
type searchPath []string

// find gives the only candidate for a tier, or "".
func (dirs searchPath) find(name string) string {
	for _, dir := range dirs {
		path := filepath.Join(dir, BinaryPrefix+name)
		if info, err := os.Stat(path); err == nil && !info.IsDir() {
			return path
		}
	}
	return ""
}

func (dirs searchPath) names() []string {
	var names []string
	for _, dir := range dirs {
		entries, _ := os.ReadDir(dir) // It may appear later.
		for _, entry := range entries {
			if name, ok := strings.CutPrefix(entry.Name(), BinaryPrefix); ok && config.TierName.MatchString(name) && dirs.find(name) != "" {
				names = append(names, name)
			}
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// explainMissing points at the manifest if that is what asks for the tier.
func (r *Registry) explainMissing(name string) error {
	dirs := r.searchPath()
	problem := plugin.Problem{
		Text: fmt.Sprintf("there is no tier named %q, as %s%s is not in %s", name, BinaryPrefix, name, strings.Join(dirs, " or ")),
		Fix:  "add it with `tierhost tiers install`",
	}
	if names := dirs.names(); len(names) > 0 {
		problem.Fix += ", or " + userfile.Suggest(name, names)
	}
	if manifest := r.state().Manifest; manifest.Language == name {
		problem.File, problem.Line = app.ManifestName, manifest.LanguageLine
	}
	return plugin.ProblemsError(plugin.CodeUnavailable, problem)
}
