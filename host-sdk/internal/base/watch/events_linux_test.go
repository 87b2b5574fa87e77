package watch

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/fsnotify/fsnotify"
)

func watcherOn(t *testing.T, h *hub) *Watcher {
	w := NewWatcher()
	w.events.hub = h
	t.Cleanup(w.Close)
	return w
}

// awaitWake fails well before the periodic recheck would wake the watcher.
func awaitWake(t *testing.T, w *Watcher) {
	t.Helper()
	select {
	case <-w.C:
	case <-time.After(recheckInterval / 3):
		t.Fatal("the watcher did not wake")
	}
}

func (w *Watcher) wasHinted() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.hinted
}

// flush returns once the hub has delivered every earlier event.
func flush(t *testing.T, h *hub) {
	t.Helper()
	marker, w := t.TempDir()+"/marker", watcherOn(t, h)
	w.Watch(settledSet(marker))
	must(t, write(marker))
	awaitWake(t, w)
	w.Close()
}

// apply runs commands such as "mv a b" in dir. They are separated by semicolons.
func apply(t *testing.T, dir, commands string) {
	t.Helper()
	for command := range strings.SplitSeq(commands, ";") {
		words := strings.Fields(command)
		first, last := filepath.Join(dir, words[1]), filepath.Join(dir, words[len(words)-1])
		must(t, map[string]func() error{
			"write":   func() error { return write(last) },
			"mkdir":   func() error { return os.MkdirAll(last, 0o700) },
			"rm":      func() error { return os.RemoveAll(last) },
			"chmod":   func() error { return os.Chmod(last, 0o755) },
			"mv":      func() error { return os.Rename(first, last) },
			"link":    func() error { return os.Link(first, last) },
			"symlink": func() error { return os.Symlink(words[1], last) },
		}[words[0]]())
	}
}

func TestEachChangeSendsAnEvent(t *testing.T) {
	for name, c := range map[string]struct {
		setup, path string
		steps       []string // Each must wake the watcher.
	}{
		"saves": {"write f", "f", []string{
			"write f", "write new; mv new f", "mv f f~; write f", "chmod f", "rm f", "write f",
		}},
		"missing folders":     {"mkdir a", "a/b/c/f", []string{"mkdir a/b", "mkdir a/b/c", "write a/b/c/f"}},
		"a file in the way":   {"write a", "a/f", []string{"rm a; mkdir a", "write a/f"}},
		"a recreated folder":  {"mkdir a; write a/f", "a/f", []string{"rm a; mkdir a", "write a/f", "rm a", "mkdir a"}},
		"a replaced folder":   {"mkdir a; mkdir b", "a/f", []string{"mv a old; mv b a", "write a/f"}},
		"a folder's entries":  {"mkdir a", "a", []string{"write a/f", "mv a/f a/g", "rm a", "mkdir a", "mkdir a/b"}},
		"a hard link":         {"mkdir a; write f; link f a/f", "a/f", []string{"write f"}},
		"a dangling symlink":  {"mkdir a; symlink ../b/f a/f", "a/f", []string{"mkdir b", "write b/f", "write b/f"}},
		"a symlink loop":      {"symlink b a; symlink a/a b", "a/f", []string{"rm b; mkdir b", "write b/f"}},
		"a symlink to itself": {"symlink f f", "f", []string{"rm f; write f"}},
		"a symlinked folder": {"mkdir v1; mkdir v2; symlink v1 now", "now/f", []string{
			"write v1/f", "symlink v2 next; mv next now", "write v2/f",
		}},
		"dots after a symlink": {"mkdir x/y; symlink x/y a; symlink a/../f f", "f", []string{"write x/f"}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			dir, h := t.TempDir(), newHub()
			apply(t, dir, c.setup)
			w := watcherOn(t, h)
			for _, step := range c.steps {
				flush(t, h)
				w.Watch(settledSet(filepath.Join(dir, c.path)))
				if w.wasHinted() || !w.complete {
					t.Fatalf("before %q: hinted is %v, and complete is %v", step, w.wasHinted(), w.complete)
				}
				t.Log(step)
				apply(t, dir, step)
				awaitWake(t, w)
			}
		})
	}
}

func TestAChangeBeforeWatchIsReported(t *testing.T) {
	path, w := t.TempDir()+"/f", watcherOn(t, newHub())
	set := settledSet(path)
	must(t, write(path))
	w.Watch(set)
	awaitWake(t, w)
}

func TestUnrelatedWritesWakeNothing(t *testing.T) {
	dir, h := t.TempDir(), newHub()
	apply(t, dir, "mkdir server; mkdir data; write server/debug.log; write manifest; write shared")
	set := settledSet(dir+"/server", dir+"/manifest")
	set.AddIdentity(dir+"/shared", StampOf(dir+"/shared"))
	w := watcherOn(t, h)
	w.Watch(set)
	apply(t, dir, "write data/db; write server/debug.log; write notes; write shared")
	flush(t, h)
	if w.wasHinted() {
		t.Error("the watcher was woken")
	}
	apply(t, dir, "mv notes shared")
	awaitWake(t, w)
}

// overflow fills the queue of any inotify instance that watches dir and is not being read.
func overflow(t *testing.T, dir string) {
	text, err := os.ReadFile("/proc/sys/fs/inotify/max_queued_events")
	must(t, err)
	limit, err := strconv.Atoi(strings.TrimSpace(string(text)))
	must(t, err, write(dir+"/noise0"), write(dir+"/noise1"))
	for i := range limit + 5000 { // fsnotify buffers up to 4,096 more.
		must(t, os.Chmod(fmt.Sprint(dir, "/noise", i%2), 0o600)) // The kernel merges consecutive equal events.
	}
}

func TestAnOverflowWakesEveryWatcher(t *testing.T) {
	quiet, busy, h := t.TempDir(), t.TempDir(), newHub()
	w := watcherOn(t, h)
	w.Watch(settledSet(quiet + "/f"))
	watcherOn(t, h).Watch(settledSet(busy + "/f"))
	func() {
		h.mu.Lock() // Blocks the delivery of events.
		defer h.mu.Unlock()
		overflow(t, busy)
		must(t, write(quiet+"/f"))
	}()
	awaitWake(t, w)
}

func TestAnOverflowTriggersEveryGate(t *testing.T) {
	busyDir := t.TempDir()
	paths := manyFiles(t, t.TempDir())
	quiet, busy := settledSet(paths...), settledSet(manyFiles(t, busyDir)...)
	for range gateAtCheck {
		quiet.Changed()
		busy.Changed()
	}
	overflow(t, busyDir)
	must(t, write(paths[0]))
	if busy.Changed() || !quiet.Changed() {
		t.Error("the change was missed, or blamed on the wrong set")
	}
}

func TestAtInotifysLimitsAWatcherPollsAndThenRecovers(t *testing.T) {
	for name, limit := range map[string]func(*hub){
		"instances": func(h *hub) { h.open = func() (*fsnotify.Watcher, error) { return nil, syscall.EMFILE } },
		"watches":   func(h *hub) { h.add = func(*fsnotify.Watcher, string) error { return syscall.ENOSPC } },
	} {
		t.Run(name, func(t *testing.T) {
			h := newHub()
			limit(h)
			set, w := settledSet(t.TempDir()+"/f"), watcherOn(t, h)
			for range 2 {
				w.Watch(set)
				awaitWake(t, w)
			}
			h.open, h.add = fsnotify.NewWatcher, (*fsnotify.Watcher).Add
			w.subscribedAt = w.subscribedAt.Add(-recheckInterval)
			w.Watch(set)
			if !w.complete {
				t.Error("the watcher still polls")
			}
		})
	}
}

func TestAFileSystemWithoutEventsIsPolled(t *testing.T) {
	w := watcherOn(t, newHub())
	w.Watch(settledSet("/proc/sys/absent"))
	awaitWake(t, w)
	if w.wasHinted() {
		t.Error("an event woke the watcher")
	}
}

func TestWatchersShareOneInstanceAndReleaseIt(t *testing.T) {
	dir, h, opened := t.TempDir(), newHub(), 0
	h.open = func() (*fsnotify.Watcher, error) {
		opened++
		return fsnotify.NewWatcher()
	}
	last := watcherOn(t, h)
	last.Watch(settledSet(dir + "/f"))
	for range 200 {
		w := watcherOn(t, h)
		w.Watch(settledSet(dir+"/f", t.TempDir()))
		w.Close()
	}
	source := h.source
	if watches := source.WatchList(); opened != 1 || len(watches) != 1 {
		t.Errorf("%d instances, with the watches %q", opened, watches)
	}
	must(t, write(dir+"/f"))
	awaitWake(t, last)
	last.Close()
	if err := source.Add(dir); err != fsnotify.ErrClosed || len(h.subscribers) > 0 {
		t.Errorf("after the last Close: %v, and %d paths have subscribers", err, len(h.subscribers))
	}
}
