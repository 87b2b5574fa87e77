package worker

import (
	"bytes"
	"encoding/binary"
	"os"
	"path"
	"path/filepath"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/tierhost/tierhost/plugin"
)

const (
	changeEvents = unix.IN_CREATE | unix.IN_DELETE | unix.IN_MOVE | unix.IN_MODIFY | unix.IN_CLOSE_WRITE | unix.IN_ATTRIB
	// A read does not update an access time that lies ahead, so no call can see there what an earlier one read.
	accessTimeAhead = 365 * 24 * time.Hour
)

// events is the tier's inotify instance. The kernel queues an event before the call that causes it returns, so reading
// the queue when a process has ended gives all that it did. Libraries read in the background, and cannot promise that.
var events = struct {
	sync.Mutex
	fd      func() (int, error)
	folders map[int32]watchedFolder // By watch descriptor.
	buffer  [16 << 10]byte
}{
	fd:      sync.OnceValues(func() (int, error) { return unix.InotifyInit1(unix.IN_NONBLOCK | unix.IN_CLOEXEC) }),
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

// look returns the files that were opened since the last look, and whether anything has ever changed.
func (w *folderWatch) look() (opened map[string]bool, changed bool) {
	events.Lock()
	defer events.Unlock()
	fd, _ := events.fd() // There is a watch, so it is open.
	for {
		size, err := unix.Read(fd, events.buffer[:])
		if err != nil {
			opened, w.opened = w.opened, nil
			return opened, w.changed || err != unix.EAGAIN
		}
		for queued := events.buffer[:size]; len(queued) > 0; {
			// Each is a struct inotify_event and a name that is padded with zeros.
			field := func(index int) uint32 { return binary.NativeEndian.Uint32(queued[4*index:]) }
			end := unix.SizeofInotifyEvent + field(3)
			noteEvent(int32(field(0)), field(1), bytes.TrimRight(queued[unix.SizeofInotifyEvent:end], "\x00"))
			queued = queued[end:]
		}
	}
}

func noteEvent(descriptor int32, mask uint32, name []byte) {
	folder, isWatched := events.folders[descriptor]
	switch {
	case mask&unix.IN_Q_OVERFLOW != 0:
		for _, folder := range events.folders {
			folder.watch.changed = true
		}
	case !isWatched || folder.watch.changed || mask == unix.IN_OPEN|unix.IN_ISDIR:
	case mask != unix.IN_OPEN:
		folder.watch.changed = true
	default:
		if folder.watch.opened == nil {
			folder.watch.opened = map[string]bool{}
		}
		folder.watch.opened[path.Join(folder.path, string(name))] = true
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
