package socket

import (
	"io"
	"net"
	"os"
	"syscall"
	"unsafe"
)

// Direct returns a connection whose reads and writes do not pass through Go's scheduler. That wakes a monitor thread for
// each system call that follows a pause, which costs more than the call itself. These calls never block.
func Direct(conn *net.UnixConn) net.Conn {
	raw, err := conn.SyscallConn()
	if err != nil {
		return conn // It is closed, as its first use will say.
	}
	return direct{conn, raw}
}

type direct struct {
	net.Conn
	raw syscall.RawConn
}

// transfer makes one read or write, after waiting with when until that is possible.
func transfer(call uintptr, when func(func(uintptr) bool) error, p []byte) (int, error) {
	var n uintptr
	var errno syscall.Errno
	err := when(func(fd uintptr) bool {
		n, _, errno = syscall.RawSyscall(call, fd, uintptr(unsafe.Pointer(&p[0])), uintptr(len(p)))
		return errno != syscall.EAGAIN
	})
	switch {
	case err != nil:
		return 0, err
	case errno != 0:
		return 0, os.NewSyscallError("socket", errno)
	}
	return int(n), nil
}

func (d direct) Read(p []byte) (int, error) {
	if len(p) == 0 {
		return 0, nil
	}
	n, err := transfer(syscall.SYS_READ, d.raw.Read, p)
	if n == 0 && err == nil {
		err = io.EOF
	}
	return n, err
}

func (d direct) Write(p []byte) (written int, err error) {
	for n := 0; written < len(p) && err == nil; written += n {
		n, err = transfer(syscall.SYS_WRITE, d.raw.Write, p[written:])
	}
	return written, err
}
