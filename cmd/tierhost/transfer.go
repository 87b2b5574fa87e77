package main

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/tierhost/tierhost/plugin"
)

const progressInterval = 100 * time.Millisecond

func (c *cli) exportCommand(place *recordPlace) *cobra.Command {
	return &cobra.Command{
		Use:     "export [COLLECTION]",
		Short:   "Print records as one JSON line each: all of them, unless told which",
		Example: "  tierhost records export > backup.jsonl",
		Args:    cobra.MaximumNArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			return c.withAdmin(command.Context(), func(host *runningHost) error {
				response, err := host.open(command.Context(), http.MethodGet, host.AdminURL+"/api/records/export"+place.query(strings.Join(args, "")), host.adminHeader(), nil)
				if err != nil {
					return err
				}
				defer response.Body.Close()
				lines := bufio.NewReader(response.Body)
				if _, err := lines.Peek(1); errors.Is(err, io.EOF) && len(args) > 0 {
					return plugin.Errorf(plugin.CodeNotFound, "the collection %q has no such record; to export to a file, use `tierhost records export > FILE`", args[0])
				} else if errors.Is(err, io.EOF) {
					note("There is no such record; see `tierhost records list`.\n")
				}
				return printLines(lines)
			})
		},
	}
}

// printLines escapes what a terminal would obey. The JSON stays the same value.
func printLines(lines *bufio.Reader) error {
	out := bufio.NewWriter(os.Stdout)
	for {
		line, err := lines.ReadString('\n')
		if errors.Is(err, io.EOF) {
			return out.Flush()
		}
		if err == nil {
			_, err = out.WriteString(printable(line))
		}
		if err != nil {
			return plugin.Errorf(plugin.CodeUnavailable, "the export is not whole: %v", err)
		}
	}
}

func (c *cli) importCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "import FILE|-",
		Short:   "Store the records of an export, with their versions: all of them, or none",
		Example: "  tierhost records import backup.jsonl",
		Args:    cobra.ExactArgs(1),
		RunE: func(command *cobra.Command, args []string) (err error) {
			file := os.Stdin
			if args[0] != "-" {
				if file, err = os.Open(args[0]); err != nil {
					return usageError("cannot read the export: %v", err)
				}
				defer file.Close()
			}
			if info, err := file.Stat(); err == nil && info.IsDir() {
				return usageError("%s is a folder; name the file of an export", args[0])
			}
			return c.withAdmin(command.Context(), func(host *runningHost) error { return c.importRecords(command.Context(), host, file) })
		},
	}
}

func (c *cli) importRecords(ctx context.Context, host *runningHost, file *os.File) error {
	source := &countingReader{source: decoded(file)}
	hide := showProgress(func() string {
		if source.ended.Load() {
			return fmt.Sprintf("Storing %d lines", source.lines.Load())
		}
		return fmt.Sprintf("Read %d lines", source.lines.Load())
	})
	var answer struct {
		Imported int `json:"imported"`
	}
	_, err := host.send(ctx, http.MethodPost, host.AdminURL+"/api/records/import", host.adminHeader(), source, &answer)
	switch hide(); {
	case err != nil:
		return fmt.Errorf("%s: %w", file.Name(), err)
	case c.json:
		return printJSON(answer)
	}
	say("Imported %d records.\n", answer.Imported)
	return nil
}

type countingReader struct {
	source io.Reader
	lines  atomic.Int64
	ended  atomic.Bool
}

func (r *countingReader) Read(p []byte) (int, error) {
	n, err := r.source.Read(p)
	r.lines.Add(int64(bytes.Count(p[:n], []byte("\n"))))
	r.ended.Store(err != nil)
	return n, err
}

// showProgress keeps one line up to date, if there is a terminal to see it on.
func showProgress(describe func() string) (hide func()) {
	if !term.IsTerminal(int(os.Stderr.Fd())) {
		return func() {}
	}
	const clearLine = "\r\x1b[K"
	done, start := make(chan struct{}), time.Now()
	var showing sync.WaitGroup
	showing.Go(func() {
		defer fmt.Fprint(os.Stderr, clearLine)
		for {
			fmt.Fprintf(os.Stderr, "%s%s (%.0f s)", clearLine, describe(), time.Since(start).Seconds())
			select {
			case <-done:
				return
			case <-time.After(progressInterval):
			}
		}
	})
	return func() {
		close(done)
		showing.Wait()
	}
}
