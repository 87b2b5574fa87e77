package watch

import (
	"errors"
	"fmt"
	"os"
	"testing"
	"time"
)

func write(path string) error { return os.WriteFile(path, []byte("longer"), 0o600) }

func must(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

// settledSet trusts the stamps of files that the test has only just written.
func settledSet(paths ...string) *Set { return NewSet(time.Now().Add(time.Hour), paths...) }

// manyFiles fills a folder with enough empty files for a set to get a gate.
func manyFiles(t *testing.T, dir string) (paths []string) {
	must(t, os.MkdirAll(dir, 0o700))
	for i := range 2 * minGatedFiles {
		paths = append(paths, fmt.Sprint(dir, "/", i))
		must(t, os.WriteFile(paths[i], nil, 0o600))
	}
	return paths
}

func TestALargeSetMissesNoChange(t *testing.T) {
	for name, change := range map[string]func(dir string) error{
		"a write":               func(dir string) error { return write(dir + "/app/in/7") },
		"a removal":             func(dir string) error { return os.Remove(dir + "/app/in/7") },
		"a rename over it":      func(dir string) error { return os.Rename(dir+"/other", dir+"/app/in/7") },
		"a move of its folders": func(dir string) error { return os.Rename(dir+"/app", dir+"/elsewhere") },
		"a write by a link":     func(dir string) error { return write(dir + "/hard") },
		"a write to its target": func(dir string) error { return write(dir + "/target") },
		"its creation":          func(dir string) error { return write(dir + "/app/absent") },
	} {
		dir := t.TempDir()
		paths := append(manyFiles(t, dir+"/app/in"), dir+"/app/in/soft", dir+"/app/absent")
		must(t, write(dir+"/other"), os.WriteFile(dir+"/target", nil, 0o600),
			os.Link(dir+"/app/in/1", dir+"/hard"), os.Symlink(dir+"/target", dir+"/app/in/soft"))
		s := settledSet(paths...)
		for check := range 6 {
			must(t, write(dir+"/app/in/unwatched.log"))
			if s.Changed() {
				t.Fatalf("%s: check %d found a change", name, check)
			}
		}
		must(t, change(dir))
		for check := range 2 {
			if !s.Changed() {
				t.Errorf("check %d missed %s", check, name)
			}
		}
	}
}

func TestSetsThatShareAFolderEachSeeAChange(t *testing.T) {
	paths := manyFiles(t, t.TempDir())
	first, second, third := settledSet(paths...), settledSet(paths...), settledSet(paths[1:]...)
	for range gateAtCheck + 1 {
		if first.Changed() || second.Changed() || third.Changed() {
			t.Fatal("a change was found too early")
		}
	}
	must(t, write(paths[0]))
	if third.Changed() || !first.Changed() || !second.Changed() {
		t.Error("the set that read the event kept it from the others")
	}
	must(t, write(paths[1]))
	if !third.Changed() {
		t.Error("the outdated sets removed a watch that was still in use")
	}
}
