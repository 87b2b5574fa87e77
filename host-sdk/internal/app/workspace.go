package app

import (
	"bytes"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/tierhost/tierhost/host-sdk/internal/app/config"
	"github.com/tierhost/tierhost/host-sdk/internal/base/userfile"
	"github.com/tierhost/tierhost/host-sdk/internal/base/watch"
	"github.com/tierhost/tierhost/host-sdk/internal/parity"
	"github.com/tierhost/tierhost/plugin"
)

// Location says where an app is. Its paths are absolute.
type Location struct {
	Dir        string
	ConfigFile string // Empty for the app's own, if it has one.
	DataDir    string
	// Released says that the folder has only settings and packages, and that [Workspace.Serve] gives the rest.
	Released bool
}

// A State is the app at one moment. A call uses one from start to end.
type State struct {
	Settings *config.Settings
	Version
	Release Release

	// The problems of a file whose last good contents are in force, if it had any.
	SettingsProblems, ManifestProblems []plugin.Problem
	Warnings                           []plugin.Problem
	TierLines                          map[string]int // Where the settings have each [tiers.NAME].

	readAt       time.Time
	manifestText []byte
	files, dirs  *watch.Set
}

// A Workspace follows an app's folder while it is being edited.
type Workspace struct {
	Location
	log         hclog.Logger
	forceParity bool
	reading     sync.Mutex
	state       atomic.Pointer[State]
}

// OpenWorkspace reads an app, whatever its problems. forceParity turns parity on, whatever the settings say.
func OpenWorkspace(at Location, forceParity bool, log hclog.Logger) *Workspace {
	w := &Workspace{Location: at, log: log, forceParity: forceParity}
	w.state.Store(w.read(nil))
	return w
}

// Last returns the state that was last read, without a look at the disk.
func (w *Workspace) Last() *State { return w.state.Load() }

// Current returns a state that holds every save that has finished.
func (w *Workspace) Current() *State {
	seen := w.Last()
	if !seen.changed() {
		return seen
	}
	asked := time.Now()
	w.reading.Lock()
	defer w.reading.Unlock()
	previous := w.Last()
	if previous.readAt.After(asked) || !previous.changed() {
		return previous
	}
	// One file that is written all the time must not hold up every call.
	start := time.Now()
	previous.files.AwaitSave(start.Add(watch.Patience))
	next := w.read(previous)
	for deadline := start.Add(watch.Patience * 3 / 2); next.files.Changed() && time.Now().Before(deadline); next = w.read(previous) {
		next.files.AwaitSave(deadline)
		previous.files.AwaitSave(start.Add(watch.Patience))
	}
	w.report(previous, next)
	w.state.Store(next)
	return next
}

// Serve has the calls from now on use a release.
func (w *Workspace) Serve(release Release) {
	w.reading.Lock()
	defer w.reading.Unlock()
	next := *w.Last()
	next.Version, next.Release = release.Version, release
	w.state.Store(&next)
}

// Same reports whether two states hold the same files.
func (s *State) Same(other *State) bool {
	return s.Settings == other.Settings && s.Program == other.Program && bytes.Equal(s.manifestText, other.manifestText) && slices.Equal(s.SettingsProblems, other.SettingsProblems)
}

func (s *State) changed() bool { return s.files.Changed() || s.dirs.Changed() }

// read keeps the parts of previous, if any, that are unchanged or whose files are now broken.
func (w *Workspace) read(previous *State) *State {
	now := time.Now()
	s := &State{readAt: now, files: watch.NewSet(now), dirs: watch.NewSet(now)}
	w.readSettings(s, previous)
	if w.Released {
		if s.Manifest, s.Program = new(Manifest), new(Program); previous != nil {
			s.Version, s.Release = previous.Version, previous.Release
		}
		return s
	}
	w.readManifest(s, previous)

	if s.Manifest.Entry == "" {
		s.Program = &Program{Err: plugin.ProblemsError(plugin.CodeUpstreamFailed, s.ManifestProblems...)}
		return s
	}
	taking := snapshot{maxBytes: s.Settings.Limits.ProgramBytes, dataDir: RealPath(w.DataDir), stamp: func(path string, isDir bool) {
		if isDir {
			s.dirs.Add(path)
		} else {
			s.files.Add(path)
		}
	}}
	if parity.Of(s.Settings).AllowsLinksToReadPaths() {
		for _, path := range s.Settings.Tier(s.Manifest.Language).ReadPaths {
			taking.readPaths = append(taking.readPaths, RealPath(path))
		}
	}
	s.Program = taking.take(filepath.Join(w.Dir, "server"), s.Manifest)
	if previous != nil && s.Program.Digest == previous.Program.Digest && reflect.DeepEqual(s.Program.Err, previous.Program.Err) {
		s.Program = previous.Program
	}
	return s
}

// SettingsFile gives the path that settings are read from, and the name that messages call it.
func (l Location) SettingsFile() (path, name string) {
	if l.ConfigFile == "" {
		return filepath.Join(l.Dir, config.FileName), config.FileName
	}
	return l.ConfigFile, strings.TrimPrefix(l.ConfigFile, l.Dir+"/")
}

func (w *Workspace) readSettings(s, previous *State) {
	path, name := w.SettingsFile()
	s.files.Add(path)
	if _, err := os.Lstat(path); w.ConfigFile == "" && os.IsNotExist(err) {
		path = "" // Only the app's own file may be absent.
	}
	file := config.Load(path, name, w.Dir)
	s.Settings, s.SettingsProblems, s.TierLines = file.Settings, file.Problems, file.TierLines
	s.Settings.Host.Parity = s.Settings.Host.Parity || w.forceParity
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
		s.Manifest, s.Warnings = previous.Manifest, previous.Warnings
	default:
		s.Manifest, s.ManifestProblems, s.Warnings = parseManifest(text)
	}
	if len(s.SettingsProblems) == 0 {
		s.ManifestProblems = append(s.ManifestProblems, s.Manifest.cleartextProblems(s.Settings)...)
	}
	if s.manifestText = text; previous != nil && len(s.ManifestProblems) > 0 {
		s.Manifest = previous.Manifest
	}
}

// Announce logs what the user should know about the app as it starts.
func (w *Workspace) Announce() {
	w.warn(&State{Settings: &config.Settings{}}, w.Last())
}

func (w *Workspace) report(previous, next *State) {
	_, settingsName := w.SettingsFile()
	logNew(w.log.Error, previous.SettingsProblems, next.SettingsProblems, " (the last good settings stay in force)")
	logNew(w.log.Error, previous.ManifestProblems, next.ManifestProblems, " (the last good manifest stays in force)")
	var reloaded []string
	if next.Settings != previous.Settings || len(next.SettingsProblems) == 0 && len(previous.SettingsProblems) > 0 {
		reloaded = append(reloaded, settingsName)
	}
	if next.Manifest != previous.Manifest {
		reloaded = append(reloaded, ManifestName)
	}
	if next.Program != previous.Program {
		reloaded = append(reloaded, "server/")
	}
	if len(reloaded) > 0 {
		w.log.Info("reloaded " + strings.Join(reloaded, ", "))
	}
	if before, now := previous.Settings.Host, next.Settings.Host; before.Listen != now.Listen || before.AdminListen != now.AdminListen || before.Database != now.Database {
		w.log.Warn("listen, admin_listen and database take effect at the next start")
	}
	w.warn(previous, next)
}

func (w *Workspace) warn(previous, next *State) {
	logNew(w.log.Warn, previous.Warnings, next.Warnings, "")
	for _, note := range next.Settings.Loosened() {
		if !slices.Contains(previous.Settings.Loosened(), note) {
			w.log.Warn(note)
		}
	}
	if next.Program != previous.Program && next.Program.Err != nil {
		w.log.Error(next.Program.Err.Message)
	}
}

func logNew(log func(string, ...any), before, now []plugin.Problem, suffix string) {
	for _, problem := range now {
		if !slices.Contains(before, problem) {
			log(problem.String() + suffix)
		}
	}
}

// RealPath resolves the links in a path that exists, and returns any other as it is.
func RealPath(path string) string {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		return target
	}
	return path
}
