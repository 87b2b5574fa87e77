package executor

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"strings"
	"sync"
	"time"

	"github.com/tierhost/tierhost/host-sdk/internal/app/config"
	"github.com/tierhost/tierhost/host-sdk/internal/tier"
	"github.com/tierhost/tierhost/plugin"
	"github.com/tierhost/tierhost/records/canon"
)

const (
	// debugTimeLimit replaces the time limit of an op that is being debugged.
	debugTimeLimit = config.Millis(7 * 24 * time.Hour / time.Millisecond)
	// debugInputCall is the host call by which a debugger within the op's process reads its next command.
	debugInputCall = "debug_input"
)

// A Debugger is the terminal of the person who debugs every call of an executor.
type Debugger struct {
	Address string
	Input   *bufio.Reader
	Output  io.Writer

	reading sync.Mutex
}

func (d *Debugger) announce(lease *tier.Lease) error {
	if !lease.Loaded().Debugs {
		return plugin.Errorf(plugin.CodeBadRequest, "this tier has no debugger")
	}
	loosened := "Its sandbox is as usual."
	if list := lease.Loaded().Loosened; len(list) > 0 {
		loosened = "Its sandbox also lets it " + strings.Join(list, ", and ") + "."
	}
	_, err := fmt.Fprintln(d.Output, "For this call only, the op has no time limit. "+loosened)
	return err
}

// readLine returns the next line as a JSON string, which is empty at the end of the input.
func (d *Debugger) readLine(ctx context.Context) ([]byte, error) {
	// A read cannot be interrupted, and a call must not outlast its op, so it has its own goroutine.
	read := make(chan []byte, 1)
	go func() {
		d.reading.Lock()
		defer d.reading.Unlock()
		line, _ := d.Input.ReadSlice('\n')
		read <- canon.AppendString(nil, strings.ToValidUTF8(string(line), "\uFFFD"))
	}()
	select {
	case line := <-read:
		return line, nil
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}
