package main

import (
	"fmt"
	"os"
	"sync/atomic"
	"time"

	"github.com/hashicorp/go-hclog"
)

const (
	maxBacklogWrites = 4096
	maxBacklogBytes  = 8 << 20
	flushTimeout     = time.Second
)

// A backlog writes to stderr without blocking its writers, so that a paused terminal or an unread pipe does not
// delay calls. When it is full, it drops messages.
type backlog struct {
	queue          chan string // An empty string ends it.
	bytes, dropped atomic.Int64
	flushed        chan struct{}
	isJSON         bool
}

func newBacklog(isJSON bool) *backlog {
	b := &backlog{isJSON: isJSON, queue: make(chan string, maxBacklogWrites), flushed: make(chan struct{})}
	go func() {
		defer close(b.flushed)
		for text := <-b.queue; text != ""; text = <-b.queue {
			fmt.Fprint(os.Stderr, printable(text))
			b.bytes.Add(-int64(len(text)))
			if dropped := b.dropped.Swap(0); dropped > 0 {
				b.reportDropped(dropped)
			}
		}
	}()
	return b
}

func (b *backlog) reportDropped(count int64) {
	message := fmt.Sprintf("%d messages were dropped while this output was not being read", count)
	if b.isJSON {
		printJSONLog(hclog.Warn, message)
	} else {
		note("[%s]\n", message)
	}
}

// printJSONLog prints one line of a JSON log at once.
func printJSONLog(level hclog.Level, message string) {
	hclog.New(&hclog.LoggerOptions{Output: noteWriter{}, JSONFormat: true}).Log(level, message)
}

func (b *backlog) Write(p []byte) (int, error) {
	if len(p) > 0 && b.bytes.Load() < maxBacklogBytes {
		select {
		case b.queue <- string(p):
			b.bytes.Add(int64(len(p)))
			return len(p), nil
		default:
		}
	}
	b.dropped.Add(1)
	return len(p), nil
}

// flush waits briefly for the queued messages to be printed. Later ones are not printed.
func (b *backlog) flush() {
	select {
	case b.queue <- "":
	default:
	}
	select {
	case <-b.flushed:
	case <-time.After(flushTimeout):
	}
}

// logger returns a logger of the levels for which shown is true, or with --verbose of all levels.
func (c *cli) logger(out *backlog, shown func(hclog.Level) bool) hclog.Logger {
	options := &hclog.LoggerOptions{
		Output: out, Level: hclog.Debug, JSONFormat: out.isJSON,
		Exclude: func(level hclog.Level, _ string, _ ...any) bool { return !c.verbose && !shown(level) },
	}
	if !out.isJSON {
		options.TimeFormat = time.TimeOnly
	}
	return hclog.New(options)
}
