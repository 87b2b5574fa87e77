package app

import (
	"slices"
	"strings"

	"github.com/tierhost/tierhost/host-sdk/internal/app/config"
	"github.com/tierhost/tierhost/plugin"
)

// Announce logs what the user should know about the app when the host starts.
func (w *Workspace) Announce() {
	w.warn(&State{Settings: &config.Settings{}}, w.Last())
}

// report logs what changed between two states.
func (w *Workspace) report(previous, next *State) {
	_, settingsName := w.SettingsFile()
	logNew(w.log.Error, previous.SettingsProblems, next.SettingsProblems, " (the last good settings stay in force)")
	logNew(w.log.Error, previous.ManifestProblems, next.ManifestProblems, " (the last good manifest stays in force)")
	var reloaded []string
	settingsFixed := len(next.SettingsProblems) == 0 && len(previous.SettingsProblems) > 0
	if next.Settings != previous.Settings || settingsFixed {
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
	before, now := previous.Settings.Host, next.Settings.Host
	if before.Listen != now.Listen || before.AdminListen != now.AdminListen || before.Database != now.Database {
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
