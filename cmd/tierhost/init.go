package main

import (
	"bytes"
	"cmp"
	"embed"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	hostsdk "github.com/tierhost/tierhost/host-sdk"
	"github.com/tierhost/tierhost/plugin"
)

// starter holds a new app's files: those in common, and those of its language.
//
//go:embed starter
var starter embed.FS

var (
	languages  = []string{"node", "python"}
	notInNames = regexp.MustCompile(`[^a-z0-9]+`)
)

func (c *cli) initCommand() *cobra.Command {
	var language string
	command := &cobra.Command{
		Use:     "init DIR",
		Short:   "Make a small working app, with a page, types and a test",
		Example: "  tierhost init my-app\n  tierhost init . --language python",
		Args:    cobra.ExactArgs(1),
		RunE:    func(_ *cobra.Command, args []string) error { return c.initApp(args[0], language) },
	}
	command.Flags().StringVar(&language, "language", "node", "node or python")
	complete := cobra.FixedCompletions(languages, cobra.ShellCompDirectiveNoFileComp)
	_ = command.RegisterFlagCompletionFunc("language", complete) // The flag exists.
	return command
}

func (c *cli) initApp(dir, language string) error {
	if !slices.Contains(languages, language) {
		return usageError("there is no starter for %q; give --language node or python", language)
	}
	absolute, err := filepath.Abs(dir)
	if err != nil {
		return err
	}
	files, err := starterFiles(language, appNameFor(absolute))
	if err != nil {
		return err
	}
	for _, name := range []string{"terminus.json", "server"} {
		if exists(filepath.Join(dir, name)) {
			return plugin.Errorf(plugin.CodeConflict,
				"%s has a %s already, and nothing was changed; name a new folder", dir, name)
		}
	}
	created, err := createMissing(dir, files)
	if err != nil {
		return err
	}
	if files, err = typeFiles(hostsdk.Options{AppDir: absolute}); err != nil {
		return err
	}
	types, err := createMissing(dir, files)
	if err != nil {
		return err
	}
	created = append(created, types...)
	if c.json {
		return printJSON(map[string]any{"dir": absolute, "files": created})
	}
	say("Made a %s app in %s:\n%s\nIn that folder, run `tierhost test`, and then `tierhost dev`.\n",
		language, absolute, indent("  ", strings.Join(created, "\n")))
	return nil
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

// createMissing creates those of the files that a folder lacks, and returns their names.
func createMissing(dir string, files map[string][]byte) (created []string, err error) {
	for _, name := range slices.Sorted(maps.Keys(files)) {
		if exists(filepath.Join(dir, name)) {
			note("Kept your own %s.\n", name)
			continue
		}
		if err := createFile(filepath.Join(dir, name), files[name]); err != nil {
			return nil, usageError("cannot make the app: %v", err)
		}
		created = append(created, name)
	}
	return created, nil
}

// appNameFor derives an app's name from its folder.
func appNameFor(dir string) string {
	name := notInNames.ReplaceAllString(strings.ToLower(filepath.Base(dir)), "-")
	return cmp.Or(strings.Trim(name, "-"), "app")
}

func starterFiles(language, appName string) (map[string][]byte, error) {
	files := map[string][]byte{}
	return files, fs.WalkDir(starter, "starter", func(path string, entry fs.DirEntry, err error) error {
		parts := strings.SplitN(path, "/", 3)
		if err != nil || entry.IsDir() || parts[1] != "common" && parts[1] != language {
			return err
		}
		text, err := starter.ReadFile(path)
		// The starter's .gitignore is stored without its dot, or it would apply to this repository.
		name := strings.Replace(parts[2], "gitignore", ".gitignore", 1)
		files[name] = bytes.ReplaceAll(text, []byte("my-app"), []byte(appName))
		return err
	})
}

// createFile creates a file and its folder. It fails if the file exists.
func createFile(path string, content []byte) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if err != nil {
		return err
	}
	_, err = file.Write(content)
	return errors.Join(err, file.Close())
}
