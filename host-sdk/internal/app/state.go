package app

import (
	"bytes"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"time"

	"github.com/tierhost/tierhost/host-sdk/internal/app/config"
	"github.com/tierhost/tierhost/host-sdk/internal/base/notify"
	"github.com/tierhost/tierhost/host-sdk/internal/base/userfile"
	"github.com/tierhost/tierhost/host-sdk/internal/base/watch"
	"github.com/tierhost/tierhost/host-sdk/internal/parity"
	"github.com/tierhost/tierhost/plugin"
)

// A State is the app at one moment. A call uses the same State from start to end.
type State struct {
	Settings *config.Settings
	Version
	Release Release

	// While a file has problems, its last valid contents remain in effect, if it ever had any.
	SettingsProblems, ManifestProblems []plugin.Problem
	Warnings                           []plugin.Problem
	TierLines                          map[string]int // The line of each [tiers.NAME] table in the settings.

	readAt           time.Time
	manifestText     []byte
	manifestWarnings []plugin.Problem
	files, dirs      *watch.Set
	workspaceChanges *notify.Signal
}

// Same reports whether two states were read from the same file contents.
func (s *State) Same(other *State) bool {
	return s.Settings == other.Settings && s.Program == other.Program &&
		bytes.Equal(s.manifestText, other.manifestText) && slices.Equal(s.SettingsProblems, other.SettingsProblems)
}

// NextChange returns a channel that is closed the next time that the state's workspace changes.
// To miss no change, get the channel first and then read the workspace's state again.
func (s *State) NextChange() <-chan struct{} { return s.workspaceChanges.Next() }

func (s *State) changed() bool { return s.files.Changed() || s.dirs.Changed() }

// read reads the app. It reuses the parts of previous, which may be nil, that are unchanged or are now invalid.
func (w *Workspace) read(previous *State) *State {
	now := time.Now()
	s := &State{readAt: now, files: watch.NewSet(now), dirs: watch.NewSet(now), workspaceChanges: &w.Changes}
	w.readSettings(s, previous)
	if w.Released {
		s.Manifest, s.Program = new(Manifest), new(Program)
		if previous != nil {
			s.Version, s.Release = previous.Version, previous.Release
		}
		return s
	}
	w.readManifest(s, previous)
	s.Warnings = slices.Concat(s.manifestWarnings, w.unreadEnvFiles(s), w.missingFallback(s))

	if s.Manifest.Entry == "" {
		s.Program = &Program{Err: plugin.ProblemsError(plugin.CodeUpstreamFailed, s.ManifestProblems...)}
		return s
	}
	server := snapshot{
		maxBytes: s.Settings.Limits.ProgramBytes, dataDir: RealPath(w.DataDir), fileStamps: s.files, dirStamps: s.dirs,
	}
	if parity.Of(s.Settings).AllowsLinksToReadPaths() {
		for _, language := range s.Manifest.Languages() {
			for _, path := range s.Settings.Tier(language).ReadPaths {
				server.readPaths = append(server.readPaths, RealPath(path))
			}
		}
	}
	s.Program = server.take(filepath.Join(w.Dir, "server"), s.Manifest)
	if previous != nil && s.Program.Digest == previous.Program.Digest &&
		reflect.DeepEqual(s.Program.Err, previous.Program.Err) {
		s.Program = previous.Program
	}
	return s
}

func (w *Workspace) readSettings(s, previous *State) {
	path, name := w.SettingsFile()
	s.files.Add(path)
	if _, err := os.Lstat(path); w.ConfigFile == "" && os.IsNotExist(err) {
		path = "" // Only the app's own file may be absent.
	}
	file := config.Load(path, name, w.Dir)
	s.Settings, s.SettingsProblems, s.TierLines = file.Settings, file.Problems, file.TierLines
	if w.forceParity {
		s.Settings.Host.Parity = true
	}
	if previous != nil && (len(s.SettingsProblems) > 0 || reflect.DeepEqual(s.Settings, previous.Settings)) {
		s.Settings = previous.Settings
	}
}

func (w *Workspace) readManifest(s, previous *State) {
	path := filepath.Join(w.Dir, ManifestName)
	s.files.Add(path)
	text, problem := userfile.Read(path, ManifestName)
	switch {
	case problem != nil:
		s.Manifest, s.ManifestProblems = &Manifest{}, []plugin.Problem{*problem}
	case previous != nil && bytes.Equal(text, previous.manifestText) && len(previous.ManifestProblems) == 0:
		s.Manifest, s.manifestWarnings = previous.Manifest, previous.manifestWarnings
	default:
		s.Manifest, s.ManifestProblems, s.manifestWarnings = parseManifest(text)
	}
	if len(s.SettingsProblems) == 0 {
		s.ManifestProblems = append(s.ManifestProblems, s.Manifest.cleartextProblems(s.Settings)...)
	}
	s.manifestText = text
	if previous != nil && len(s.ManifestProblems) > 0 {
		s.Manifest = previous.Manifest
	}
}
