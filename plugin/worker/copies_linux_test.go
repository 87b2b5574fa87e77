package worker

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/hashicorp/go-hclog"

	"github.com/tierhost/tierhost/plugin"
)

// describeCopy gives all that an op could learn from its copy, and the inode of its folder.
func describeCopy(t *testing.T, dir string) (text string, inode uint64) {
	err := filepath.WalkDir(dir, func(path string, _ fs.DirEntry, err error) error {
		info, statErr := os.Lstat(path)
		if err := errors.Join(err, statErr); err != nil {
			return err
		}
		stat := info.Sys().(*syscall.Stat_t)
		if path == dir {
			inode = stat.Ino
		}
		content, _ := os.ReadFile(path)
		text += fmt.Sprintf("%s %v %d %q, read %t\n", path[len(dir):], info.Mode(), stat.Nlink, content, stat.Atim.Sec <= stat.Mtim.Sec+3600)
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	return text, inode
}

func TestACopyServesAgainOnlyIfItIsUnchanged(t *testing.T) {
	files := []plugin.File{{Path: "main.js", Data: []byte("main")}, {Path: "a/deep/n.txt", Data: []byte("1")}}
	for name, change := range map[string]func(t *testing.T, dir string) error{
		"nothing":  nil,
		"write":    func(_ *testing.T, dir string) error { return os.WriteFile(dir+"/a/deep/n.txt", []byte("2"), 0) },
		"truncate": func(_ *testing.T, dir string) error { return os.Truncate(dir+"/main.js", 0) },
		"create":   func(_ *testing.T, dir string) error { return os.Mkdir(dir+"/a/new", 0o700) },
		"remove":   func(_ *testing.T, dir string) error { return os.Remove(dir + "/a/deep/n.txt") },
		"rename":   func(_ *testing.T, dir string) error { return os.Rename(dir+"/a", dir+"/b") },
		"chmod":    func(_ *testing.T, dir string) error { return os.Chmod(dir+"/main.js", 0o400) },
		"write through a link": func(_ *testing.T, dir string) error {
			return errors.Join(os.Link(dir+"/main.js", dir+"/link"), os.WriteFile(dir+"/link", nil, 0), os.Remove(dir+"/link"))
		},
		"write through a mapping that outlives the call": func(t *testing.T, dir string) error {
			file, err := os.OpenFile(dir+"/main.js", os.O_RDWR, 0)
			if err != nil {
				return err
			}
			memory, err := syscall.Mmap(int(file.Fd()), 0, 4, syscall.PROT_WRITE, syscall.MAP_SHARED)
			copy(memory, "pain")
			t.Cleanup(func() { _ = syscall.Munmap(memory) })
			return errors.Join(err, file.Close())
		},
		"a write after more events than the queue holds": func(_ *testing.T, dir string) error {
			for i := range 20_000 {
				if _, err := os.ReadFile(dir + "/" + files[i%2].Path); err != nil {
					return err
				}
			}
			return os.Mkdir(dir+"/new", 0o700)
		},
	} {
		t.Run(name, func(t *testing.T) {
			c := newCopies(t.TempDir(), files, hclog.NewNullLogger())
			defer c.close()
			first, err := c.take()
			if err != nil {
				t.Fatal(err)
			}
			dir := first.dir
			clean, inode := describeCopy(t, dir)
			if change != nil {
				if err := change(t, dir); err != nil {
					t.Fatal(err)
				}
			}
			first.release()
			second, err := c.take()
			if err != nil {
				t.Fatal(err)
			}
			defer second.release()
			if got, again := describeCopy(t, second.dir); got != clean || second.dir == dir || change == nil && (second != first || again != inode) {
				t.Errorf("%s has\n%s\nafter %s had\n%s", second.dir, got, dir, clean)
			}
		})
	}
}
