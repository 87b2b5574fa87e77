package main

import (
	"fmt"
	"os"
	"sync"
	"time"

	"golang.org/x/term"
)

const progressInterval = 100 * time.Millisecond

// showProgress keeps a status line up to date until hide is called. It does nothing unless stderr is a terminal.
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
