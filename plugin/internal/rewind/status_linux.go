package rewind

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strconv"
)

// A status is what matters here of /proc/PID/stat.
type status struct{ faults, threads, mappedBytes uint64 }

func (p *Process) readStatus() (status, error) {
	var buffer [1024]byte
	size, err := p.stat.ReadAt(buffer[:], 0)
	const first, minorFaults, majorFaults, threads, virtualSize = 3, 10, 12, 20, 23 // As proc_pid_stat(5) numbers them.
	fields := bytes.Fields(buffer[bytes.LastIndexByte(buffer[:size], ')')+1 : size])
	if !errors.Is(err, io.EOF) || len(fields) <= virtualSize-first {
		return status{}, fmt.Errorf("reading the status of a process: %w", err)
	}
	field := func(number int) uint64 {
		value, _ := strconv.ParseUint(string(fields[number-first]), 10, 64) // The kernel writes them.
		return value
	}
	return status{field(minorFaults) + field(majorFaults), field(threads), field(virtualSize)}, nil
}
