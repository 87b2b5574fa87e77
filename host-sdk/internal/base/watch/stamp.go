// Package watch detects changes to files.
//
// A [Set] says whether files have changed, by comparing their stamps. It is the source of truth: a file event can
// arrive after a call that immediately follows a save, and many shared and network file systems send no events.
//
// A [Watcher] tells a background loop when to check its sets, so that the loop need not poll.
package watch

import (
	"time"

	"golang.org/x/sys/unix"
)

// Settle is how long a file must be unchanged before its stamp can be trusted. It is longer than a tick of the
// file system's clock, and longer than the pause between two writes of one save.
const Settle = 12 * time.Millisecond

// A Stamp changes whenever the file at a path does. A missing file has the zero Stamp.
type Stamp struct {
	identity
	size              int64
	modified, changed int64
}

// An identity distinguishes a file from every other file that exists at the same time.
type identity struct{ device, inode uint64 }

// StampOf returns the stamp of a path, following symlinks.
func StampOf(path string) Stamp {
	var stat unix.Stat_t
	if unix.Stat(path, &stat) != nil {
		return Stamp{}
	}
	device := uint64(stat.Dev) //nolint:unconvert // Dev is an int32 on macOS.
	return Stamp{identity{device, stat.Ino}, stat.Size, stat.Mtim.Nano(), stat.Ctim.Nano()}
}

// Empty reports whether the file is missing or has no bytes.
func (s Stamp) Empty() bool { return s.size == 0 }

// Unsettled reports whether the file may have changed at or after start.
// It ignores a time in the future, which comes from another machine's clock.
func (s Stamp) Unsettled(start time.Time) bool {
	return s.changed > start.Add(-Settle).UnixNano() && s.changed < time.Now().Add(Settle).UnixNano()
}
