// Package socket joins a process to one that it starts.
package socket

import (
	"errors"
	"fmt"
	"net"
	"os"
	"syscall"
)

// Pair returns this process's end of a new connection, and the other's, which the caller passes on and closes.
func Pair() (*net.UnixConn, *os.File, error) {
	syscall.ForkLock.RLock() // No other child may inherit these.
	fds, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM, 0)
	if err == nil {
		syscall.CloseOnExec(fds[0])
		syscall.CloseOnExec(fds[1])
	}
	syscall.ForkLock.RUnlock()
	if err != nil {
		return nil, nil, fmt.Errorf("socketpair: %w", err)
	}
	ours, theirs := os.NewFile(uintptr(fds[0]), "our end"), os.NewFile(uintptr(fds[1]), "their end")
	defer ours.Close()
	conn, err := net.FileConn(ours)
	if err != nil {
		return nil, nil, errors.Join(err, theirs.Close())
	}
	return conn.(*net.UnixConn), theirs, nil
}
