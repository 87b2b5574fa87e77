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
	batches  []batch
}

// A batch is what one system call copies: ranges here, and ranges of the same total size in another process.
type batch struct {
	local  []unix.Iovec
	remote []unix.RemoteIovec
	size   int
}

// add joins neighbours in the other process, since the kernel looks up and pins each of its ranges separately.
func (b *batch) add(data *byte, size int, address uint64) {
	b.local, b.size = append(b.local, unix.Iovec{Base: data, Len: uint64(size)}), b.size+size
	if last := len(b.remote) - 1; last >= 0 && b.remote[last].Base+uintptr(b.remote[last].Len) == uintptr(address) {
		b.remote[last].Len += size
		return
	}
	b.remote = append(b.remote, unix.RemoteIovec{Base: uintptr(address), Len: size})
}

// transfer copies in the direction of a system call.
func (b *batch) transfer(call uintptr, pid int) error {
	copied, _, errno := unix.RawSyscall6(call, uintptr(pid),
		uintptr(unsafe.Pointer(&b.local[0])), uintptr(len(b.local)), uintptr(unsafe.Pointer(&b.remote[0])), uintptr(len(b.remote)), 0)
	if errno == 0 && int(copied) != b.size {
		errno = unix.EFAULT
	}
	if errno != 0 {
		return fmt.Errorf("copying the memory of a process: %w", errno)
	}
	return nil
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
	s.batches = nil
	for pages := range slices.Chunk(slices.Sorted(maps.Keys(s.contents)), maxRanges) {
		var b batch
		for _, page := range pages {
			b.add(unsafe.StringData(s.contents[page].Value()), int(pageSize), page)
		}
		s.batches = append(s.batches, b)
	}
	return nil
}

func (s *savedPages) restore(pid int) error {
	for _, b := range s.batches {
		if err := b.transfer(unix.SYS_PROCESS_VM_WRITEV, pid); err != nil {
			return err
		}
	}
	return nil
}

// copyBytes copies between data and an address in another process, in the direction of a system call.
func copyBytes(call uintptr, pid int, data []byte, address uint64) error {
	var b batch
	b.add(&data[0], len(data), address)
	return b.transfer(call, pid)
}
