package worker

import (
	"os"
	"sync"
	"syscall"
	"time"
)

const (
	tailBytes  = 8 << 10
	chunkBytes = 64 << 10
	// maxDrainBytes is the most that a pipe can hold.
	maxDrainBytes = 1 << 20
)

// tail keeps the end of what is written to it.
type tail struct{ text []byte }

func (t *tail) Write(p []byte) (int, error) {
	t.text = append(t.text, p[max(0, len(p)-tailBytes):]...)
	t.text = t.text[max(0, len(t.text)-tailBytes):]
	return len(p), nil
}

// output is the pipe behind a worker's stdout and stderr.
type output struct {
	pipe *os.File
	tail tail
}

type chunk = [chunkBytes]byte

var chunks = sync.Pool{New: func() any { return new(chunk) }}

// forward passes output to log. The channel is closed when the worker's end of the pipe is.
func (o *output) forward(log func([]byte)) <-chan struct{} {
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		buffer := chunks.Get().(*chunk)
		defer chunks.Put(buffer)
		for {
			n, err := o.pipe.Read(buffer[:])
			o.emit(buffer[:n], log)
			if err != nil {
				return
			}
		}
	}()
	return ended
}

// finish ends forwarding, and passes on what is still in the pipe without waiting for the worker to die.
func (o *output) finish(ended <-chan struct{}, log func([]byte)) {
	_ = o.pipe.SetReadDeadline(time.Unix(1, 0)) // Fails only on a closed pipe, which ends the read too.
	<-ended
	o.drain(log)
}

func (o *output) drain(log func([]byte)) {
	raw, err := o.pipe.SyscallConn()
	if err != nil {
		return
	}
	buffer := chunks.Get().(*chunk)
	defer chunks.Put(buffer)
	_ = raw.Control(func(fd uintptr) {
		for left := maxDrainBytes; left > 0; {
			n, _ := syscall.Read(int(fd), buffer[:])
			if n <= 0 {
				return
			}
			o.emit(buffer[:n], log)
			left -= n
		}
	})
}

func (o *output) emit(text []byte, log func([]byte)) {
	if len(text) > 0 {
		_, _ = o.tail.Write(text)
		log(text)
	}
}
