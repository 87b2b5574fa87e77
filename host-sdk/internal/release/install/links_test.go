package install

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/tierhost/tierhost/host-sdk/internal/app"
)

func TestAnInstallerMeetsNoLinkAndLeavesNoneThatLeadsOutside(t *testing.T) {
	root := app.RealPath(t.TempDir())
	at := func(name string) string { return filepath.Join(root, name) }
	err := errors.Join(os.Symlink(".", at("here")), os.Symlink("made", at("public")), os.Symlink("nothing", at("dangling")))
	err = errors.Join(err, installer{Tree: app.Tree{Root: root}}.withoutLinks(func() error {
		if entries, _ := os.ReadDir(root); len(entries) > 0 {
			t.Errorf("the installer finds %v", entries)
		}
		return errors.Join(os.Symlink("..", at("made")), os.Symlink(".", at("workspace")))
	}))
	entries, _ := os.ReadDir(root)
	if err != nil || len(entries) != 2 || entries[0].Name() != "here" || entries[1].Name() != "workspace" {
		t.Errorf("got %v, %v", entries, err)
	}
}
