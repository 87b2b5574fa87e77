package tier

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/tierhost/tierhost/host-sdk/internal/app"
)

// A fixture is an app whose manifest names the tier "mine". Nothing calls Follow.
type fixture struct {
	*testing.T
	workspace *app.Workspace
	registry  *Registry
	dir       string
}

func newFixture(t *testing.T) *fixture {
	f := &fixture{T: t, dir: t.TempDir()}
	f.write(app.ManifestName, `{"capabilities": {"server": {"language": "mine", "entrypoint": "server/a", "ops": {}}}}`)
	log := hclog.NewNullLogger()
	f.workspace = app.OpenWorkspace(app.Location{Dir: f.dir, DataRoot: f.dir + "/data"}, false, log)
	registry, err := New(f.workspace.Location, f.workspace.Last, []string{f.dir + "/config/plugins"}, log)
	f.check(err)
	f.registry = registry
	t.Cleanup(func() { f.check(registry.Close()) })
	return f
}

func (f *fixture) check(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

func (f *fixture) write(name, content string) {
	path := filepath.Join(f.dir, name)
	f.check(errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(content), 0o755)))
}

// expectAnnounced makes a change, and reads the tier's status only after each announcement.
// It gives up before the watcher's periodic recheck.
func (f *fixture) expectAnnounced(tier string, change func(), reached func(Status) bool) {
	f.Helper()
	changed, deadline := f.registry.Changes.Next(), time.After(15*time.Second)
	change()
	for {
		select {
		case <-changed:
		case <-deadline:
			f.Fatalf("the change was not announced; the tiers are %+v", f.registry.Statuses())
		}
		changed = f.registry.Changes.Next()
		var status Status
		for _, candidate := range f.registry.Statuses() {
			if candidate.Name == tier {
				status = candidate
			}
		}
		if reached(status) {
			return
		}
	}
}

func TestChangesToInstalledTiersAreAnnounced(t *testing.T) {
	f := newFixture(t)
	const binary = "config/plugins/tierhost-tier-other"
	hashIs := func(prefix string) func(Status) bool {
		return func(s Status) bool { return strings.HasPrefix(s.SHA256, prefix) }
	}
	const hashOfA, hashOfB = "ca978112", "3e23e816"
	f.expectAnnounced("other", func() { f.write(binary, "a") }, hashIs(hashOfA))
	f.expectAnnounced("other", func() { f.write(binary, "b") }, hashIs(hashOfB))
	f.expectAnnounced("other", func() { f.check(os.RemoveAll(f.dir + "/config")) },
		func(s Status) bool { return s.Name == "" })
	f.expectAnnounced("other", func() { f.write(binary, "a") }, hashIs(hashOfA))
	f.expectAnnounced("other", func() {
		f.write("first/tierhost-tier-other", "b")
		f.write("plugin.toml", "host.plugin_dirs = ['first']")
		f.workspace.Current()
	}, hashIs(hashOfB))
}

func TestASupervisorWakesWithoutFollow(t *testing.T) {
	f := newFixture(t)
	if err := f.registry.AwaitStart(t.Context()); err == nil {
		t.Fatal("a missing tier started")
	}
	errorHas := func(text string) func(Status) bool {
		return func(s Status) bool { return strings.Contains(s.Error, text) }
	}
	f.expectAnnounced("mine", func() {
		f.write("script", "exit 7")
		f.write("config/plugins/tierhost-tier-mine", "#!/bin/sh\n. '"+f.dir+"/script'")
	}, errorHas("exit status 7"))

	// The supervisor does not watch this file, so only its retry timer can find the change.
	f.expectAnnounced("mine", func() { f.write("script", "exit 8") }, errorHas("exit status 8"))

	f.expectAnnounced("mine", func() {
		f.write("plugin.toml", "tiers.mine.sha256 = '"+strings.Repeat("0", 64)+"'")
		f.workspace.Current()
	}, errorHas("pins 000"))
}
