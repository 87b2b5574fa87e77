package rewind

import (
	"fmt"
	"maps"
	"os"
	"slices"
	"unique"
	"unsafe"

	"golang.org/x/sys/unix"
)

const (
	// Copying back more than maxSavedBytes would take longer than a fork.
	maxSavedBytes = 24 << 20
	// maxRanges is the most that one system call can copy.
	maxRanges = 1024
	// scanPages is how many entries of a page map are read at once.
	scanPages = 8192
)

// The bits of an entry in /proc/PID/pagemap.
const (
	isPresent   = 1 << 63
	isSwapped   = 1 << 62
	isOfFile    = 1 << 61
	isGuard     = 1 << 58
	isExclusive = 1 << 56
)

const changedTooMuch Reason = "changed too much memory"

var pageSize = uint64(os.Getpagesize())

func roundUp(size uint64) uint64 { return (size + pageSize - 1) &^ (pageSize - 1) }

// mayBeWritten tells a page that a worker may have written from one that it still shares with its twin or with a file.
// The kernel gives a process a page of its own at the first write.
func mayBeWritten(entry uint64) bool {
	return entry&(isPresent|isExclusive|isOfFile) == isPresent|isExclusive || entry&(isSwapped|isGuard) == isSwapped
}

// A pageMap is the open /proc/PID/pagemap.
type pageMap struct{ *os.File }

func openPageMap(pid int) (pageMap, error) {
	file, err := os.Open(fmt.Sprintf("/proc/%d/pagemap", pid))
	return pageMap{file}, err
}

// each calls visit for every page of the spans.
func (m pageMap) each(spans []span, visit func(page, entry uint64)) error {
	var buffer [scanPages]uint64
	for _, s := range spans {
		for page := s.start; page < s.end; {
			entries := buffer[:min(scanPages, (s.end-page)/pageSize)]
			if _, err := m.ReadAt(asBytes(entries), int64(page/pageSize*8)); err != nil {
				return err
			}
			for _, entry := range entries {
				visit(page, entry)
				page += pageSize
			}
		}
	}
	return nil
}

func asBytes[T any](items []T) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(&items[0])), len(items)*int(unsafe.Sizeof(items[0])))
}

// savedPages holds the first content of each page that a worker has ever written. The workers of one program have most
// of these in common. Sharing them saves memory, and keeps them in the processor's cache.
type savedPages struct {
	contents map[uint64]unique.Handle[string] // By address.
	// These two name each page, here and in the worker, in the order of the addresses.
	local  []unix.Iovec
	remote []unix.RemoteIovec
}

func (s *savedPages) has(page uint64) bool {
	_, isSaved := s.contents[page]
	return isSaved
}

func (s *savedPages) size() int64 { return int64(len(s.contents)) * int64(pageSize) }

// add saves some pages as a process has them now.
func (s *savedPages) add(pages []uint64, pid int) error {
	if len(pages) == 0 {
		return nil
	}
	if s.size()+int64(len(pages))*int64(pageSize) > maxSavedBytes {
		return changedTooMuch
	}
	if s.contents == nil {
		s.contents = map[uint64]unique.Handle[string]{}
	}
	content := make([]byte, pageSize)
	for _, page := range pages {
		if err := copyBytes(unix.SYS_PROCESS_VM_READV, pid, content, page); err != nil {
			return err
		}
		s.contents[page] = unique.Make(string(content))
	}
	s.local, s.remote = s.local[:0], s.remote[:0]
	for _, page := range slices.Sorted(maps.Keys(s.contents)) {
		s.local = append(s.local, unix.Iovec{Base: unsafe.StringData(s.contents[page].Value()), Len: pageSize})
		s.remote = append(s.remote, unix.RemoteIovec{Base: uintptr(page), Len: int(pageSize)})
	}
	return nil
}

func (s *savedPages) restore(pid int) error {
	for start := 0; start < len(s.local); start += maxRanges {
		end := min(start+maxRanges, len(s.local))
		if err := transfer(unix.SYS_PROCESS_VM_WRITEV, pid, s.local[start:end], s.remote[start:end]); err != nil {
			return err
		}
	}
	return nil
}

// copyBytes copies between data and an address in another process, in the direction of a system call.
func copyBytes(call uintptr, pid int, data []byte, address uint64) error {
	return transfer(call, pid, []unix.Iovec{{Base: &data[0], Len: uint64(len(data))}}, []unix.RemoteIovec{{Base: uintptr(address), Len: len(data)}})
}

// transfer takes ranges that all have one size.
func transfer(call uintptr, pid int, local []unix.Iovec, remote []unix.RemoteIovec) error {
	copied, _, errno := unix.RawSyscall6(call, uintptr(pid),
		uintptr(unsafe.Pointer(&local[0])), uintptr(len(local)), uintptr(unsafe.Pointer(&remote[0])), uintptr(len(remote)), 0)
	if errno == 0 && int(copied) != len(remote)*remote[0].Len {
		errno = unix.EFAULT
	}
	if errno != 0 {
		return fmt.Errorf("copying the memory of a process: %w", errno)
	}
	return nil
}
