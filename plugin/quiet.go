package plugin

import (
	"io"
	"net"
)

// A quietConn reports every failure as the end of the connection. yamux prints any other error to the process's
// stderr, and go-plugin does not let us give it a logger. Yet a tier may hang up at any time, as it stops or crashes.
type quietConn struct{ net.Conn }

func (c quietConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	if err != nil {
		err = io.EOF
	}
	return n, err
}

// Write closes the connection if it fails, so that the read that is always waiting ends the session.
func (c quietConn) Write(p []byte) (int, error) {
	if _, err := c.Conn.Write(p); err != nil {
		_ = c.Close()
	}
	return len(p), nil
}
