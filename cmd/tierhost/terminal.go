package main

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"sync/atomic"
	"text/tabwriter"
	"time"
	"unicode"

	"github.com/hashicorp/go-hclog"
)

const (
	timeFormat = "15:04:05"

	maxBacklogWrites = 4096
	maxBacklogBytes  = 8 << 20
	flushTimeout     = time.Second
)

// printable spells out what a terminal would obey, in a form that is also valid in a JSON string.
func printable(text string) string {
	var out strings.Builder
	for _, r := range strings.ReplaceAll(text, "\r\n", "\n") {
		if r != '\n' && r != '\t' && (unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r)) {
			fmt.Fprintf(&out, `\u%04x`, r)
		} else {
			out.WriteRune(r)
		}
	}
	return out.String()
}

// indent puts prefix before each line of text, and ends the last.
func indent(prefix, text string) string {
	var out strings.Builder
	for line := range strings.Lines(text) {
		out.WriteString(prefix + strings.TrimSuffix(line, "\n") + "\n")
	}
	return out.String()
}

// say prints data for people.
func say(format string, args ...any) { fmt.Print(printable(fmt.Sprintf(format, args...))) }

// note prints what is not data.
func note(format string, args ...any) { fmt.Fprint(os.Stderr, printable(fmt.Sprintf(format, args...))) }

// notes is note as a writer.
type notes struct{}

func (notes) Write(p []byte) (int, error) {
	note("%s", p)
	return len(p), nil
}

func oneLine(text string) string { return strings.Join(strings.Fields(text), " ") }

func printJSON(value any) error {
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		return err
	}
	_, err := fmt.Print(printable(text.String()))
	return err
}

func printTable(rows [][]string) {
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		fmt.Fprintln(table, strings.Join(row, "\t"))
	}
	_ = table.Flush() // It writes to memory.
	say("%s", text.String())
}

// A backlog writes to stderr without ever making its writers wait, so that a
// paused terminal or an unread pipe holds up no call.
type backlog struct {
	queue          chan string
	bytes, dropped atomic.Int64
	flushed        chan struct{}
}

func newBacklog() *backlog {
	b := &backlog{queue: make(chan string, maxBacklogWrites), flushed: make(chan struct{})}
	go func() {
		defer close(b.flushed)
		for text := <-b.queue; text != ""; text = <-b.queue {
			fmt.Fprint(os.Stderr, printable(text))
			b.bytes.Add(-int64(len(text)))
			if dropped := b.dropped.Swap(0); dropped > 0 {
				fmt.Fprintf(os.Stderr, "[%d messages were dropped while this output was not being read]\n", dropped)
			}
		}
	}()
	return b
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

// flush waits briefly for what has been written. Nothing after it is shown.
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

// logger logs the levels for which shown is true, or with --verbose all.
func (c *cli) logger(out *backlog, shown func(hclog.Level) bool) hclog.Logger {
	return hclog.New(&hclog.LoggerOptions{
		Output: out, Level: hclog.Debug, TimeFormat: timeFormat,
		Exclude: func(level hclog.Level, _ string, _ ...any) bool { return !c.verbose && !shown(level) },
	})
}
