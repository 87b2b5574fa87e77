package filetree

import (
	"flag"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"
)

func TestNoPathOrChainOfLinksLeadsOutside(t *testing.T) {
	_, _ = flag.Set("rapid.seed", "1"), flag.Set("rapid.nofailfile", "true")
	paths := rapid.Map(rapid.SliceOfN(rapid.SampledFrom([]string{"a", "a", "b", "b", "..", "."}), 1, 3), func(parts []string) string {
		return strings.Join(parts, "/")
	})
	parent, _ := filepath.EvalSymlinks(t.TempDir())
	dir := filepath.Join(parent, "tree")
	rapid.Check(t, func(t *rapid.T) {
		_, _ = os.RemoveAll(dir), os.Mkdir(dir, 0o700)
		tree := NewWriter(dir)
		for range 8 { // What it refuses is left out, as for a git commit.
			if rapid.IntRange(0, 3).Draw(t, "kind") > 0 {
				_ = tree.Link(paths.Draw(t, "link"), paths.Draw(t, "target"))
			} else {
				_, _ = tree.File(paths.Draw(t, "file"), strings.NewReader("x"), false, time.Time{})
			}
		}
		_ = tree.Finish()
		_ = filepath.WalkDir(parent, func(path string, _ fs.DirEntry, _ error) error {
			if target, err := filepath.EvalSymlinks(path); err == nil && path != parent && !strings.HasPrefix(target+"/", dir+"/") {
				t.Fatalf("%s leads to %s", path, target)
			}
			return nil
		})
	})
}
