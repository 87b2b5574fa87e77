package app

import (
	"os"
	"testing"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/tierhost/tierhost/host-sdk/internal/base/watch"
)

func openTestWorkspace(t *testing.T, dataDir string) *Workspace {
	dir := t.TempDir()
	writeFiles(t, dir, map[string]string{
		ManifestName:     `{"capabilities": {"server": {"entrypoint": "server/main.js", "ops": {}}}}`,
		"server/main.js": "1", dataDir + "/db": "",
	})
	return OpenWorkspace(Location{Dir: dir, DataRoot: dir + "/" + dataDir}, false, hclog.NewNullLogger())
}

// awaitState reads the state only when a change is announced, and gives up before the watcher's periodic recheck.
func awaitState(t *testing.T, w *Workspace, what string, reached func(*State) bool) {
	t.Helper()
	for deadline := time.After(15 * time.Second); ; {
		changed := w.Changes.Next()
		if reached(w.Last()) {
			return
		}
		select {
		case <-changed:
		case <-deadline:
			t.Fatalf("%s was not announced", what)
		}
	}
}

func TestFollowAnnouncesEdits(t *testing.T) {
	w, stopped := openTestWorkspace(t, ".tierhost"), make(chan struct{})
	go func() {
		defer close(stopped)
		w.Follow(t.Context())
	}()
	t.Cleanup(func() { <-stopped })
	save := func(name, content string) {
		t.Helper()
		writeFiles(t, w.Dir, map[string]string{name: content})
		awaitState(t, w, name, func(s *State) bool { return string(s.Files()[name]) == content })
	}
	save("server/main.js", "2")
	save("server/new/deep/helper.js", "3")
	save("server/new/deep/helper.js", "4")

	if err := os.RemoveAll(w.Dir + "/server"); err != nil {
		t.Fatal(err)
	}
	awaitState(t, w, "the removal", func(s *State) bool { return s.Program.Err != nil })
	save("server/main.js", "5")
	save("server/main.js", "6")

	// When a call reads a new folder first, Follow must still start to watch it.
	writeFiles(t, w.Dir, map[string]string{"server/other/helper.js": "7"})
	w.Current()
	save("server/other/helper.js", "8")

	writeFiles(t, w.Dir, map[string]string{"plugin.toml": "limits.body_bytes = 9"})
	awaitState(t, w, "the settings", func(s *State) bool { return s.Settings.Limits.BodyBytes == 9 })
}

func TestServeIsAnnounced(t *testing.T) {
	w := openTestWorkspace(t, ".tierhost")
	changed := w.Last().NextChange()
	w.Serve(Release{Number: 1, Version: w.Last().Version})
	select {
	case <-changed:
	default:
		t.Error("nothing was announced")
	}
}

func TestADataDirectoryInServerCausesNoRead(t *testing.T) {
	w := openTestWorkspace(t, "server/data")
	before := w.Current()
	for before.changed() { // The files are too new for their stamps to be trusted.
		time.Sleep(watch.Settle)
		before = w.Current()
	}
	writeFiles(t, w.DataRoot, map[string]string{"db": "more", "db-wal": "new"})
	if w.Current() != before {
		t.Error("the app was read again")
	}
}
