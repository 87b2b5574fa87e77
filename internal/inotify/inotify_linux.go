// Package inotify reads the kernel's queue of file events on demand.
//
// The kernel queues an event before the system call that caused it returns, so a drain sees all that has finished.
// Libraries such as fsnotify read in the background, and cannot promise that.
package inotify

import (
	"bytes"
	"encoding/binary"
	"errors"

	"golang.org/x/sys/unix"
)

// An Event is one entry of the queue.
type Event struct {
	Watch int32
	Mask  uint32
	Name  string // Within the watched folder; empty for the folder itself.
}

// Open returns the descriptor of a new queue.
func Open() (int, error) { return unix.InotifyInit1(unix.IN_NONBLOCK | unix.IN_CLOEXEC) }

// Drain passes each queued event to use. It returns false if any may have been missed.
// maxReads bounds the work while events keep arriving.
func Drain(fd, maxReads int, use func(Event)) (complete bool) {
	var buffer [4096]byte
	overflowed := false
	for range maxReads {
		size, err := unix.Read(fd, buffer[:])
		if err != nil {
			return errors.Is(err, unix.EAGAIN) && !overflowed
		}
		for queued := buffer[:size]; len(queued) > 0; {
			// Each is a struct inotify_event (wd, mask, cookie, len), and then a name that is padded with zeros.
			field := func(index int) uint32 { return binary.NativeEndian.Uint32(queued[4*index:]) }
			end := unix.SizeofInotifyEvent + field(3)
			overflowed = overflowed || field(1)&unix.IN_Q_OVERFLOW != 0
			use(Event{int32(field(0)), field(1), string(bytes.TrimRight(queued[unix.SizeofInotifyEvent:end], "\x00"))})
			queued = queued[end:]
		}
	}
	return false
}
