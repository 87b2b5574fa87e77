package plugin

import (
	"bytes"
	"net"
	"syscall"
	"testing"

	"github.com/hashicorp/yamux"
)

// brokenConn is a connection to a tier that has just ended: writes fail before the read sees the end.
type brokenConn struct{ net.Conn }

func (brokenConn) Write([]byte) (int, error) { return 0, syscall.EPIPE }

func TestALostConnectionEndsQuietly(t *testing.T) {
	ours, theirs := net.Pipe()
	defer theirs.Close()
	var printed bytes.Buffer
	config := yamux.DefaultConfig()
	config.LogOutput = &printed
	session, err := yamux.Client(quietConn{brokenConn{ours}}, config)
	if err != nil {
		t.Fatal(err)
	}
	_, _ = session.Open()
	<-session.CloseChan()
	_ = session.Close() // It waits for the goroutines that would print.
	if printed.Len() > 0 {
		t.Errorf("yamux printed %q", &printed)
	}
}
