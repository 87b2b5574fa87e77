package rewind

import (
	"errors"

	"golang.org/x/sys/unix"
)

const (
	// maxSteps is the size of the worker's list of them.
	maxSteps = 64
	// With more reported calls than maxReported, an op is quicker in an ordinary process.
	maxReported = 500
)

// A step is a system call for the worker to make: its number, and six arguments.
type step [7]uint64

// changes is what a call has done to the kernel's state, going by the system calls that were reported.
type changes struct {
	remaps   remaps
	eventfds eventfds
	reported int
	spoiled  error // Why they cannot be undone.
}

func (c *changes) note(call systemCall) {
	isMapping, err := c.remaps.note(call)
	if !isMapping && !c.eventfds.note(call) {
		err = call.reason()
	}
	if c.reported++; err == nil && c.reported > maxReported {
		err = tooManyMappings
	}
	if weight(err) > weight(c.spoiled) {
		c.spoiled = err
	}
}

// weight picks the reason that says most. Starting a thread, for one, takes other calls first.
func weight(err error) int {
	switch reason, _ := errors.AsType[Reason](err); {
	case err == nil:
		return 0
	case reason.NeedsNewProcess():
		return 3
	case reason == startedThread:
		return 2
	}
	return 1
}

func (c *changes) reset() {
	*c = changes{remaps: remaps{before: c.remaps.before}, eventfds: eventfds{before: c.eventfds.before}}
}

func (p *Process) currentChanges() changes {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.changes
}

// undo has the worker make the system calls that no other process can make for it. It returns the next stop.
func (p *Process) undo(stop systemCall, made changes) (systemCall, error) {
	list := stop.arguments[1]
	steps := made.eventfds.undo(p.pid, list)
	if made.remaps.isAny {
		now, err := readLayout(p.pid)
		if err == nil {
			err = p.saveContents(made.remaps.altered)
		}
		if err != nil {
			return stop, err
		}
		steps = append(steps, made.remaps.undo(now)...)
	}
	switch {
	case len(steps) == 0:
		return stop, nil
	case len(steps) > maxSteps:
		return stop, tooManyMappings
	}
	p.mustScan = true // This writes to a page with no fault that the worker counts.
	err := copyBytes(unix.SYS_PROCESS_VM_WRITEV, p.pid, asBytes(steps), list)
	if err == nil {
		err = p.listener.answer(answer{id: stop.id, value: int64(len(steps))})
	}
	if err == nil {
		stop, err = p.awaitStop()
	}
	if err == nil {
		err = p.currentChanges().spoiled
	}
	return stop, err
}

// saveContents saves what mappings held before the call, since making them again empties them.
func (p *Process) saveContents(altered []mapping) error {
	if len(altered) == 0 {
		return nil
	}
	twins, err := openPageMap(p.twin)
	if err != nil {
		return err
	}
	defer twins.Close()
	var pages []uint64
	for _, m := range altered {
		before := len(pages)
		err := twins.each([]span{m.span}, func(page, entry uint64) {
			if entry&(isPresent|isSwapped) != 0 && !p.saved.has(page) {
				pages = append(pages, page)
			}
		})
		switch {
		case err != nil:
			return err
		case len(pages) > before && !m.isWritable():
			return changedMapping
		}
	}
	return p.saved.add(pages, p.twin)
}
