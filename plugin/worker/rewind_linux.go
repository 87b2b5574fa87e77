package worker

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/tierhost/tierhost/plugin/internal/rewind"
)

// verbRewind takes the place of verbConfine for a child that is to be rewound. Before it is ready, the child then
// sends `twin PID`, and `listener {}` with its seccomp listener.
const verbRewind = "rewind"

const leftFrames rewind.Reason = "left a host call unfinished"

// attach takes over a child that has been told to get ready for being rewound.
func (f *forked) attach(ctx context.Context) error {
	w := f.worker
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	defer context.AfterFunc(ctx, w.interrupt)()
	// The channel's own reader would drop the descriptor.
	frame, control := make([]byte, len("twin 0123456789\n")), make([]byte, syscall.CmsgSpace(4))
	if _, err := io.ReadFull(w.channel.UnixConn, frame); err != nil {
		return w.explainEnd()
	}
	twin := &forked{server: f.server, worker: w}
	if _, err := fmt.Sscanf(string(frame), "twin %d\n", &twin.pid); err != nil || !isOurs(twin.pid) {
		return fmt.Errorf("the child sent %q", frame)
	}
	twin.handle, _ = os.FindProcess(twin.pid) // It cannot fail here.
	w.twin = twin

	_, controlSize, _, _, err := w.channel.ReadMsgUnix(frame, control)
	messages, _ := syscall.ParseSocketControlMessage(control[:max(controlSize, 0)])
	if err != nil || len(messages) != 1 {
		return w.explainEnd()
	}
	fds, err := syscall.ParseUnixRights(&messages[0])
	if err != nil {
		return err
	}
	attached, err := rewind.Attach(f.pid, twin.pid, fds[0], func(reason rewind.Reason) { w.trial.Load().noteSpoiled(reason) })
	if err == nil {
		w.rewinding = attached
	}
	return err
}

// checkQuiet fails unless both directions of the channel are empty, and will stay so.
func (c channel) checkQuiet() error {
	if !c.writing.TryLock() { // The run has ended, so no write begins any more.
		return leftFrames
	}
	defer c.writing.Unlock()
	raw, err := c.SyscallConn()
	if err != nil {
		return err
	}
	var unread, unsent int
	var unreadErr, unsentErr error
	err = raw.Control(func(fd uintptr) {
		unread, unreadErr = unix.IoctlGetInt(int(fd), unix.SIOCINQ)
		unsent, unsentErr = unix.IoctlGetInt(int(fd), unix.SIOCOUTQ)
	})
	if unread+unsent+c.reader.Buffered() > 0 {
		return leftFrames
	}
	return cmp.Or(err, unreadErr, unsentErr)
}

// rewind makes a worker that has answered ready for another call.
func (w *worker) rewind() error {
	return w.rewinding.Rewind(func() error {
		w.output.drain(func([]byte) {})
		w.output.tail = tail{}
		return cmp.Or(w.channel.checkQuiet(), w.channel.SetDeadline(time.Time{}), w.output.pipe.SetReadDeadline(time.Time{}))
	})
}
