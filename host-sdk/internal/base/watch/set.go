package watch

import (
	"path/filepath"
	"runtime"
	"sync"
	"time"
)

// SaveTimeout is the longest time to wait for an editor to finish a save.
const SaveTimeout = 300 * time.Millisecond

const (
	// minGatedFiles is the size from which a gate is cheaper than checking every stamp.
	minGatedFiles = 32
	// A set gets its gate at this check. Sets that are made during a save are replaced sooner, and never need one.
	gateAtCheck = 3
)

// A Set remembers the stamps of files that were read. After the last Add it is safe for concurrent use.
type Set struct {
	start      time.Time
	stamps     map[string]Stamp
	identities map[string]identity
	unsettled  bool // Whether a file may have changed while it was being read.

	mu       sync.Mutex
	outdated bool
	checks   int
	gate     *gate               // Optional. It saves checking the stamps of regular files in local folders.
	gateDirs map[string]identity // The folders of those files.
	ungated  map[string]Stamp    // The stamps that the gate does not cover.
}

// NewSet returns a set for files that were read no earlier than start.
func NewSet(start time.Time, paths ...string) *Set {
	s := &Set{start: start, stamps: map[string]Stamp{}, identities: map[string]identity{}}
	for _, path := range paths {
		s.Add(path)
	}
	return s
}

// Add records the current stamp of a path, which need not exist. A folder changes when its list of entries does.
func (s *Set) Add(path string) Stamp {
	stamp := StampOf(path)
	s.stamps[path] = stamp
	s.unsettled = s.unsettled || stamp.Unsettled(s.start)
	return stamp
}

// AddIdentity records which file a path refers to. Creating, removing or replacing the file is a change,
// but writing to it is not.
func (s *Set) AddIdentity(path string, stamp Stamp) { s.identities[path] = stamp.identity }

// Changed reports whether any of the files may differ from what was read. A nil set never changes.
func (s *Set) Changed() bool { return s != nil && (s.unsettled || s.check()) }

func (s *Set) check() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.outdated {
		return true
	}
	stamps := s.stamps
	s.checks++
	if s.checks == gateAtCheck && len(s.stamps) >= minGatedFiles {
		s.openGate()
	} else if s.gate != nil && !s.gate.hadEvents() {
		stamps = s.ungated
	}
	s.outdated = anyChanged(stamps) || anyReplaced(s.identities) || anyReplaced(s.gateDirs)
	if s.outdated && s.gate != nil {
		s.gate.close()
	}
	return s.outdated
}

// openGate covers as many files as possible with a gate. The identities of their folders are still checked,
// because renaming a parent makes a path refer to another folder without an event.
func (s *Set) openGate() {
	s.gate = new(gate)
	runtime.AddCleanup(s, (*gate).close, s.gate) // For a set that is dropped before it changes.
	s.ungated, s.gateDirs = map[string]Stamp{}, map[string]identity{}
	covered := map[string]bool{}
	for path, stamp := range s.stamps {
		coverable, dir := s.gate.canCover(path), filepath.Dir(path)
		if _, tried := covered[dir]; coverable && !tried {
			s.gateDirs[dir] = StampOf(dir).identity
			covered[dir] = s.gate.add(dir)
		}
		if !coverable || !covered[dir] {
			s.ungated[path] = stamp
		}
	}
}

func anyChanged(stamps map[string]Stamp) bool {
	for path, before := range stamps {
		if StampOf(path) != before {
			return true
		}
	}
	return false
}

func anyReplaced(identities map[string]identity) bool {
	for path, before := range identities {
		if StampOf(path).identity != before {
			return true
		}
	}
	return false
}

// AwaitSave waits until no file is being written and no file that had content is empty or missing, or until the
// deadline. Editors truncate a file, or rename it, before they write its new content.
func (s *Set) AwaitSave(deadline time.Time) {
	for s != nil && time.Now().Before(deadline) && s.saveInProgress() {
		time.Sleep(Settle / 3)
	}
}

func (s *Set) saveInProgress() bool {
	now := time.Now()
	for path, before := range s.stamps {
		if stamp := StampOf(path); stamp.Unsettled(now) || stamp.Empty() && !before.Empty() {
			return true
		}
	}
	return false
}
