package runner

import (
	"bufio"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/tierhost/tierhost/host-sdk/internal/app/config"
	"github.com/tierhost/tierhost/host-sdk/internal/tier"
	"github.com/tierhost/tierhost/plugin"
	"github.com/tierhost/tierhost/records/canon"
)

const (
	// debugLimit takes the place of every time limit of an op that is being debugged.
	debugLimit = config.Millis(7 * 24 * time.Hour / time.Millisecond)
	// debugInput is the host call by which a debugger within the op's process reads its next command.
	debugInput = "debug_input"
)

// A Debugger is the terminal of the person who debugs every call of an executor.
type Debugger struct {
	Address string
	Input   *bufio.Reader
	Output  io.Writer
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

// readLine answers "" at the end of the input.
func (d *Debugger) readLine() []byte {
	line, _ := d.Input.ReadSlice('\n')
	return canon.AppendString(nil, strings.ToValidUTF8(string(line), "\uFFFD"))
}
