// Package rewind puts a worker back to where it was before its call, so that it can serve the next one as if it were new.
//
// It works from outside the worker, on Linux. The worker's part, in tiers/internal/native/c/rewind.c, is only to stop at
// one place: once before its first call, and then after each. A process has three kinds of state:
//
//   - Its registers. They are the same at each stop.
//   - Its memory. The pages that it has written are copied back (pages_linux.go), and what it has mapped is removed
//     (mappings_linux.go).
//   - What the kernel keeps for it, such as descriptors, threads and timers. A seccomp filter reports every system call
//     that could change that (listener_linux.go), and after any but a few (undo_linux.go) the process is not rewound.
package rewind

// A Reason says why a process cannot be rewound. There are few different ones, so they can be counted.
type Reason string

func (r Reason) Error() string { return string(r) }
