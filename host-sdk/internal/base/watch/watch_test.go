package watch

import (
	"errors"
	"fmt"
	"os"
	"testing"
	"time"
)

func TestALargeSetMissesNoChange(t *testing.T) {
	write := func(path string) error { return os.WriteFile(path, []byte("longer"), 0o600) }
	for name, change := range map[string]func(dir string) error{
		"a write":               func(dir string) error { return write(dir + "/app/in/7") },
		"a removal":             func(dir string) error { return os.Remove(dir + "/app/in/7") },
		"a rename over it":      func(dir string) error { return os.Rename(dir+"/other", dir+"/app/in/7") },
		"a move of its folders": func(dir string) error { return os.Rename(dir+"/app", dir+"/elsewhere") },
		"a write by a link":     func(dir string) error { return write(dir + "/hard") },
		"a write to its target": func(dir string) error { return write(dir + "/target") },
		"its being made":        func(dir string) error { return write(dir + "/app/absent") },
	} {
		dir := t.TempDir()
		err, paths := os.MkdirAll(dir+"/app/in", 0o700), []string{dir + "/app/in/soft", dir + "/app/absent"}
		for i := range 2 * gateAt {
			paths = append(paths, fmt.Sprint(dir, "/app/in/", i))
			err = errors.Join(err, os.WriteFile(paths[len(paths)-1], nil, 0o600))
		}
		err = errors.Join(err, write(dir+"/other"), os.WriteFile(dir+"/target", nil, 0o600), os.Link(dir+"/app/in/1", dir+"/hard"), os.Symlink(dir+"/target", paths[0]))
		s := NewSet(time.Now().Add(time.Hour), paths...)
		for look := range 6 {
			if err = errors.Join(err, write(dir+"/app/in/unwatched.log")); s.Changed() {
				t.Fatalf("%s: look %d found a change", name, look)
			}
		}
		if err = errors.Join(err, change(dir)); err != nil || !s.Changed() || !s.Changed() {
			t.Errorf("%s was missed: %v", name, err)
		}
	}
}
