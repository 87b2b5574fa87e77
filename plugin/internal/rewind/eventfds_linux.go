package rewind

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strconv"

	"golang.org/x/sys/unix"

	"github.com/tierhost/tierhost/plugin/sandbox"
)

var countLine = regexp.MustCompile(`eventfd-count: *(\w+)`)

// eventfds follows those that a process had before its call. V8 wakes the event loop through one whenever it has a chore, such as a
// collection, so discarding the process for that would discard most.
type eventfds struct {
	before map[uint64]uint64 // Their counts, by descriptor.
	used   []uint64          // By the call.
}

// readCount reports false for a descriptor of another kind.
func readCount(pid int, fd uint64) (count uint64, isEventfd bool) {
	info, _ := os.ReadFile(fmt.Sprintf("/proc/%d/fdinfo/%d", pid, fd))
	found := countLine.FindSubmatch(info)
	if found == nil {
		return 0, false
	}
	count, err := strconv.ParseUint(string(found[1]), 16, 64)
	return count, err == nil
}

func readCounts(pid int) map[uint64]uint64 {
	counts := map[uint64]uint64{}
	for fd := range uint64(sandbox.FirstCallFD) {
		if count, isEventfd := readCount(pid, fd); isEventfd {
			counts[fd] = count
		}
	}
	return counts
}

// note reports whether a system call reads or writes one.
func (c *eventfds) note(call systemCall) bool {
	fd := uint64(uint32(call.arguments[0]))
	if _, isEventfd := c.before[fd]; !isEventfd || call.number != unix.SYS_READ && call.number != unix.SYS_WRITE {
		return false
	}
	if !slices.Contains(c.used, fd) {
		c.used = append(c.used, fd)
	}
	return true
}

// undo returns the steps that set the counts back. They must come first in the worker's list, which is at an address.
func (c *eventfds) undo(pid int, address uint64) (steps []step) {
	add := func(call, fd, count uint64) {
		// Neither call uses its last argument, so that is where the count stands in the worker's memory.
		const lastArgument, word = len(step{}) - 1, 8
		buffer := address + uint64(word*(len(steps)*len(step{})+lastArgument))
		steps = append(steps, step{call, fd, buffer, word, 0, 0, count})
	}
	for _, fd := range c.used {
		now, isKnown := readCount(pid, fd)
		if isKnown && now == c.before[fd] {
			continue
		}
		if now > 0 || !isKnown {
			add(unix.SYS_READ, fd, 0)
		}
		if c.before[fd] > 0 {
			add(unix.SYS_WRITE, fd, c.before[fd])
		}
	}
	return steps
}
