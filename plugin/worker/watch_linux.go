package worker

import (
	"os"
	"path"
	"path/filepath"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/tierhost/tierhost/internal/inotify"
	"github.com/tierhost/tierhost/plugin"
)

const (
	changeEvents = unix.IN_CREATE | unix.IN_DELETE | unix.IN_MOVE | unix.IN_MODIFY | unix.IN_CLOSE_WRITE | unix.IN_ATTRIB
	// A read does not update an access time that lies ahead, so no call can see there what an earlier one read.
	accessTimeAhead = 365 * 24 * time.Hour
)

// events is the tier's inotify instance. Draining it when a process has ended gives all that the process did.
var events = struct {
	sync.Mutex
	fd      func() (int, error)
	folders map[int32]watchedFolder // By watch descriptor.
}{
	fd:      sync.OnceValues(inotify.Open),
	folders: map[int32]watchedFolder{},
}

type watchedFolder struct {
	watch *folderWatch
	path  string // Within the copy.
}

// A folderWatch tells what has happened in a copy of a program. The lock of events guards it.
type folderWatch struct {
	descriptors []int32
	opened      map[string]bool
	changed     bool
}

// watchFolder begins to watch a folder that holds the files. It returns nil if it cannot, as at the system's limit of watches.
func watchFolder(dir string, files []plugin.File) *folderWatch {
	fd, err := events.fd()
	if err != nil {
		return nil
	}
	isFolder := map[string]bool{".": true}
	for _, file := range files {
		isFolder[file.Path] = false
		for parent := path.Dir(file.Path); !isFolder[parent]; parent = path.Dir(parent) {
			isFolder[parent] = true
		}
	}
	accessed := time.Now().Add(accessTimeAhead)
	for name := range isFolder {
		if os.Chtimes(filepath.Join(dir, name), accessed, time.Time{}) != nil {
			return nil
		}
	}
	w := &folderWatch{}
	for name, wanted := range isFolder {
		if wanted && !w.add(fd, dir, name) {
			w.close()
			return nil
		}
	}
	return w
}

func (w *folderWatch) add(fd int, dir, name string) bool {
	events.Lock()
	defer events.Unlock()
	descriptor, err := unix.InotifyAddWatch(fd, filepath.Join(dir, name), changeEvents|unix.IN_OPEN)
	if err == nil {
		w.descriptors = append(w.descriptors, int32(descriptor))
		events.folders[int32(descriptor)] = watchedFolder{w, name}
	}
	return err == nil
}

// maxWatchReads bounds one drain of the queue, which gets an event for every file that is opened.
const maxWatchReads = 1024

// look returns the files that were opened since the last look, and whether anything has ever changed.
func (w *folderWatch) look() (opened map[string]bool, changed bool) {
	events.Lock()
	defer events.Unlock()
	fd, _ := events.fd() // There is a watch, so it is open.
	if !inotify.Drain(fd, maxWatchReads, noteEvent) {
		for _, folder := range events.folders {
			folder.watch.changed = true
		}
	}
	opened, w.opened = w.opened, nil
	return opened, w.changed
}

func noteEvent(event inotify.Event) {
	folder, isWatched := events.folders[event.Watch]
	switch {
	case !isWatched || folder.watch.changed || event.Mask == unix.IN_OPEN|unix.IN_ISDIR:
	case event.Mask != unix.IN_OPEN:
		folder.watch.changed = true
	default:
		if folder.watch.opened == nil {
			folder.watch.opened = map[string]bool{}
		}
		folder.watch.opened[path.Join(folder.path, event.Name)] = true
	}
}

func (w *folderWatch) close() {
	events.Lock()
	defer events.Unlock()
	fd, _ := events.fd()
	for _, descriptor := range w.descriptors {
		_, _ = unix.InotifyRmWatch(fd, uint32(descriptor)) // It has gone by itself if its folder was deleted.
		delete(events.folders, descriptor)
	}
}
