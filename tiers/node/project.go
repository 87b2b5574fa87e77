package node

import (
	"bytes"
	"cmp"
	"encoding/json"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tailscale/hujson"

	"github.com/tierhost/tierhost/plugin"
)

// readProjectFiles copies the relevant fields from the app's package.json and
// tsconfig.json. esbuild is given the result and reads neither itself, because
// it would follow "extends" to any file on the machine.
func (b *bundler) readProjectFiles() error {
	var project struct {
		Type string `json:"type,omitempty"`
	}
	if err := b.readProjectFile("package.json", &project); err != nil {
		return err
	}
	text, err := json.Marshal(project)
	if err != nil {
		return err
	}
	b.project = text
	if err := os.WriteFile(filepath.Join(b.root, "package.json"), text, 0o600); err != nil {
		return err
	}

	var config struct {
		CompilerOptions map[string]any `json:"compilerOptions,omitempty"`
	}
	base := "server"
	found, err := b.readJSON(filepath.Join(b.snapshot(), "tsconfig.json"), &config)
	if !found {
		base = "."
		err = b.readProjectFile("tsconfig.json", &config)
	}
	if err != nil {
		return err
	}
	b.rebase(config.CompilerOptions, base)
	text, err = json.Marshal(config)
	b.tsconfig = string(text)
	return err
}

// rebase points import aliases at the snapshot first, and then at the app's folder.
func (b *bundler) rebase(options map[string]any, base string) {
	// It would put the whole bundle in strict mode, CommonJS packages included.
	delete(options, "strict")
	delete(options, "alwaysStrict")
	if baseURL, ok := options["baseUrl"].(string); ok {
		base = filepath.Join(base, baseURL)
		options["baseUrl"] = filepath.Join(b.root, base)
	}
	aliases, _ := options["paths"].(map[string]any)
	for alias, value := range aliases {
		targets, _ := value.([]any)
		var rebased []string
		for _, target := range targets {
			if path, ok := target.(string); ok {
				rebased = append(rebased, filepath.Join(b.root, base, path), filepath.Join(b.appDir, base, path))
			}
		}
		aliases[alias] = rebased
	}
}

// readProjectFile reads a release's copy of the file, or else the app's own. A release keeps only the
// fields that into has.
func (b *bundler) readProjectFile(name string, into any) (err error) {
	if kept := slices.IndexFunc(b.job.Program.Project, func(file plugin.File) bool { return file.Path == name }); kept >= 0 {
		return json.Unmarshal(b.job.Program.Project[kept].Data, into)
	}
	if _, err := b.readJSON(filepath.Join(b.appDir, name), into); err != nil {
		return err
	}
	text, err := json.Marshal(into)
	b.projectFiles = append(b.projectFiles, plugin.File{Path: name, Data: text})
	return err
}

// inventory lists the packages that were bundled or left in place.
func (b *bundler) inventory() (found []plugin.Package) {
	dirs := maps.Clone(b.inPlace)
	for file := range b.read {
		dirs[b.packages.packageOf(file)] = true
	}
	for dir := range dirs {
		var p plugin.Package
		if _, err := b.readJSON(filepath.Join(dir, "package.json"), &p); err == nil && dir != "" && p.Name != "" {
			found = append(found, p)
		}
	}
	slices.SortFunc(found, func(a, b plugin.Package) int {
		return cmp.Or(strings.Compare(a.Name, b.Name), strings.Compare(a.Version, b.Version))
	})
	return slices.Compact(found)
}

// readJSON reads JSON with comments.
func (b *bundler) readJSON(path string, into any) (found bool, err error) {
	if !exists(path) {
		return false, nil
	}
	text, err := os.ReadFile(path)
	if err == nil {
		text, err = hujson.Standardize(append(bytes.TrimPrefix(text, []byte("\uFEFF")), '\n'))
	}
	if err == nil {
		err = json.Unmarshal(text, into)
	}
	if err != nil {
		problem := plugin.Problem{File: b.display(path), Text: err.Error(), Fix: "make it valid JSON in UTF-8"}
		return true, plugin.ProblemsError(plugin.CodeUpstreamFailed, problem)
	}
	return true, nil
}
