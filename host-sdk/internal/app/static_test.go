package app

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// writeFiles creates files in dir. Content that begins with "-> " makes a symlink.
func writeFiles(t *testing.T, dir string, files map[string]string) {
	t.Helper()
	for name, content := range files {
		path := filepath.Join(dir, name)
		err := os.MkdirAll(filepath.Dir(path), 0o700)
		if target, isLink := strings.CutPrefix(content, "-> "); err == nil && isLink {
			err = os.Symlink(target, path)
		} else if err == nil {
			err = os.WriteFile(path, []byte(content), 0o600)
		}
		if err != nil {
			t.Fatal(err)
		}
	}
}

func TestStaticFilesStayInsideTheirFolder(t *testing.T) {
	dir := t.TempDir()
	writeFiles(t, dir, map[string]string{
		"private": "no", "public": "-> site", "site/a/page": "yes", "site/.env": "no", "site/.well-known/id": "yes",
		"site/data/db": "no", "site/database": "-> data/db", "site/dangling": "-> nowhere", "site/a/loop": "-> ..",
		"site/relative": "-> a/page", "site/absolute": "-> " + dir + "/site/a", "site/roundabout": "-> ../public/a/page",
		"site/outside": "-> ../private", "site/far": "-> " + dir + "/private",
	})
	static, err := ReadStatic(dir+"/public", dir+"/public/data", 1<<20)
	want := []string{".well-known/id", "a/page", "absolute/page", "relative", "roundabout"}
	if got := slices.Sorted(maps.Keys(static.Files)); err != nil || !slices.Equal(got, want) {
		t.Errorf("got %q, %v; want %q", got, err, want)
	}
	for _, notAFolder := range []string{"", dir + "/absent", dir + "/private"} {
		if static, err := ReadStatic(notAFolder, dir+"/data", 1<<20); err != nil || len(static.Files) > 0 {
			t.Errorf("%q: got %q, %v", notAFolder, static.Files, err)
		}
	}
}
