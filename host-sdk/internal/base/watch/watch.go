// Package watch tells whether files have changed, by asking the file system.
// Events would come too late for a call that follows a save at once, and do not
// come at all on many shared and network folders. Where a large set is local, a gate saves most of the asking.
package watch

import (
	"path/filepath"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

// Settle is how long a file must have been left alone before its stamp can be
// trusted: longer than a tick of the file system's clock, and than the pause
// between two writes of one save.
const Settle = 12 * time.Millisecond

// A Stamp changes whenever the file that a path leads to does. That of a missing file is zero.
type Stamp struct {
	device, inode     uint64
	size              int64
	modified, changed int64
}

// StampOf follows links.
func StampOf(path string) Stamp {
	var stat unix.Stat_t
	if unix.Stat(path, &stat) != nil {
		return Stamp{}
	}
	return Stamp{uint64(stat.Dev), stat.Ino, stat.Size, stat.Mtim.Nano(), stat.Ctim.Nano()} //nolint:unconvert // Dev is an int32 on macOS.
}

// Empty reports whether the file is missing or has no bytes.
func (s Stamp) Empty() bool { return s.size == 0 }

// Unsettled reports whether the file may have changed at or after start. A time
// in the future comes from another machine's clock, and tells nothing.
func (s Stamp) Unsettled(start time.Time) bool {
	return s.changed > start.Add(-Settle).UnixNano() && s.changed < time.Now().Add(Settle).UnixNano()
}

// A Set remembers the stamps of files that were read. Once filled it is safe for concurrent use.
type Set struct {
	start      time.Time
	stamps     map[string]Stamp
	unsettled  bool
	identities map[string]Stamp

	mu       sync.Mutex
	outdated bool
	looks    int
	gate     *gate
	ungated  map[string]Stamp // What the gate does not cover.
}

// gateAt is the number of files from which a gate is worth its descriptor.
const gateAt = 32

// NewSet returns a set for files that were read no earlier than start.
func NewSet(start time.Time, paths ...string) *Set {
	s := &Set{start: start, stamps: map[string]Stamp{}, identities: map[string]Stamp{}}
	for _, path := range paths {
		s.Add(path)
	}
	return s
}

// Add stamps one more path.
func (s *Set) Add(path string) Stamp {
	stamp := StampOf(path)
	s.stamps[path] = stamp
	s.unsettled = s.unsettled || stamp.Unsettled(s.start)
	return stamp
}

// AddIdentity notes which file a path leads to. Only its being made, removed or replaced is then a change.
func (s *Set) AddIdentity(path string, stamp Stamp) { s.identities[path] = stamp }

// Changed reports whether any of the files may differ from what was read. A nil set never does.
func (s *Set) Changed() bool { return s != nil && (s.unsettled || s.differs()) }

func (s *Set) differs() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.outdated {
		return true
	}
	asked := s.stamps
	// A set that lasts for a few looks only, as while a save is under way, gets none.
	if s.looks++; s.looks == 3 && len(s.stamps) >= gateAt {
		s.closeIn()
	} else if s.gate != nil && !s.gate.stirred() {
		asked = s.ungated
	}
	if s.outdated = s.anyDiffers(asked); s.outdated && s.gate != nil {
		s.gate.close()
	}
	return s.outdated
}

// closeIn puts a gate before the plain files. Their folders are still asked, as a path can come to lead to another.
func (s *Set) closeIn() {
	if s.gate = openGate(); s.gate == nil {
		return
	}
	s.ungated = map[string]Stamp{}
	covered := map[string]bool{}
	for path, stamp := range s.stamps {
		isPlain, dir := s.gate.canCover(path), filepath.Dir(path)
		if _, tried := covered[dir]; isPlain && !tried {
			s.identities[dir] = StampOf(dir)
			covered[dir] = s.gate.add(dir)
		}
		if !isPlain || !covered[dir] {
			s.ungated[path] = stamp
		}
	}
}

func (s *Set) anyDiffers(stamps map[string]Stamp) bool {
	for path, stamp := range stamps {
		if StampOf(path) != stamp {
			return true
		}
	}
	for path, before := range s.identities {
		if stamp := StampOf(path); stamp.device != before.device || stamp.inode != before.inode {
			return true
		}
	}
	return false
}

// Patience is how long a save may take.
const Patience = 300 * time.Millisecond

// AwaitSave waits, until deadline at most, for a save of these files to be over: until
// none is being written, and none that had content is empty or gone. An editor
// empties a file or renames it away before it writes the new one.
func (s *Set) AwaitSave(deadline time.Time) {
	for s != nil && time.Now().Before(deadline) && s.midSave() {
		time.Sleep(Settle / 3)
	}
}

func (s *Set) midSave() bool {
	now := time.Now()
	for path, before := range s.stamps {
		if stamp := StampOf(path); stamp.Unsettled(now) || stamp.Empty() && !before.Empty() {
			return true
		}
	}
	return false
}
