package worker

import (
	"bytes"
	"os"
	"path/filepath"
	"strconv"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/tierhost/tierhost/plugin"
)

// copies gives each worker a clean copy of a program. Most ops change nothing in theirs, so one that the kernel saw
// no change in serves again, under a new name, and a call costs the same however many files the program has.
type copies struct {
	dir      string
	files    []plugin.File
	contents map[string][]byte // By path.
	log      hclog.Logger
	lastName atomic.Uint64

	mu       sync.Mutex
	spare    []*workCopy
	trimming *time.Timer // Removes them once calls have paused.
}

// A workCopy is one worker's folder.
type workCopy struct {
	owner *copies
	dir   string
	watch *folderWatch // It is nil if the copy cannot serve again.
}

func newCopies(dir string, files []plugin.File, log hclog.Logger) *copies {
	c := &copies{dir: dir, files: files, contents: map[string][]byte{}, log: log}
	for _, file := range files {
		c.contents[file.Path] = file.Data
	}
	c.trimming = time.AfterFunc(shrinkAfter, c.trim)
	return c
}

// take returns a clean copy, which the caller must release.
func (c *copies) take() (*workCopy, error) {
	dir := filepath.Join(c.dir, strconv.FormatUint(c.lastName.Add(1), 10))
	for spare := c.takeSpare(); spare != nil; spare = c.takeSpare() {
		// It is checked again because something else, such as the system's cleaner, may have been at it.
		if spare.isClean() && syscall.Rename(spare.dir, dir) == nil {
			spare.dir = dir
			return spare, nil
		}
		spare.remove()
	}
	fresh := &workCopy{owner: c, dir: dir}
	if err := WriteFiles(dir, c.files); err != nil {
		fresh.remove()
		return nil, err
	}
	fresh.watch = watchFolder(dir, c.files)
	return fresh, nil
}

func (c *copies) takeSpare() *workCopy {
	c.mu.Lock()
	defer c.mu.Unlock()
	last := len(c.spare) - 1
	if last < 0 {
		return nil
	}
	spare := c.spare[last]
	c.spare = c.spare[:last]
	return spare
}

func (c *copies) trim() {
	for spare := c.takeSpare(); spare != nil; spare = c.takeSpare() {
		spare.remove()
	}
}

func (c *copies) close() {
	c.trimming.Stop()
	c.trim()
}

// release keeps or removes a copy whose process has ended.
func (w *workCopy) release() {
	if w == nil {
		return
	}
	if !w.isClean() {
		w.remove()
		return
	}
	w.owner.mu.Lock()
	defer w.owner.mu.Unlock()
	w.owner.spare = append(w.owner.spare, w)
	w.owner.trimming.Reset(shrinkAfter)
}

// isClean also compares the files that were opened, because a write through a mapping causes no event of its own.
func (w *workCopy) isClean() bool {
	if w.watch == nil {
		return false
	}
	opened, changed := w.watch.look()
	if changed || len(opened) == 0 {
		return !changed
	}
	for path := range opened {
		if now, err := os.ReadFile(filepath.Join(w.dir, path)); err != nil || !bytes.Equal(now, w.owner.contents[path]) {
			return false
		}
	}
	_, changed = w.watch.look() // This forgets the reads above.
	return !changed
}

// hasChanged is for a copy that no process has used yet.
func (w *workCopy) hasChanged() bool { return w.watch != nil && !w.isClean() }

// spoil keeps the copy from serving again.
func (w *workCopy) spoil() {
	if w.watch != nil {
		w.watch.close()
		w.watch = nil
	}
}

func (w *workCopy) remove() {
	w.spoil()
	removeScratch(w.owner.log, w.dir)
}
