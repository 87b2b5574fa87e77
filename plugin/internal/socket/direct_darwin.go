package socket

import "net"

// Direct returns conn. On macOS, system calls must go through the C library.
func Direct(conn *net.UnixConn) net.Conn { return conn }
