package tier

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/tierhost/tierhost/host-sdk/internal/base/clip"
	"github.com/tierhost/tierhost/plugin"
)

const (
	handshakeTimeout = 5 * time.Second
	keptOutputBytes  = 4 << 10
	// maxLoggedBytes bounds how much of one process's output reaches the host's log.
	maxLoggedBytes = 256 << 10
)

// passedVariables are the prefixes of the environment variables that a tier needs to find a runtime through a
// version manager. A tier gets no others, and ops get none.
var passedVariables = []string{
	"PATH=", "HOME=", "USER=", "XDG_", "PYENV_", "NVM_DIR=", "NODENV_", "ASDF_", "MISE_", "VOLTA_", "FNM_", "PROTO_",
}

func tierEnvironment(scratchDir string) []string {
	return append(slices.DeleteFunc(os.Environ(), func(variable string) bool {
		return !slices.ContainsFunc(passedVariables, func(prefix string) bool {
			return strings.HasPrefix(variable, prefix)
		})
	}), "TMPDIR="+scratchDir)
}

// output keeps the start and the end of what a tier prints, and passes it to the host's log.
type output struct {
	*clip.Buffer
	log    hclog.Logger
	logged atomic.Int64
}

func (o *output) Write(p []byte) (int, error) {
	if o.logged.Add(int64(len(p))) <= maxLoggedBytes {
		for line := range bytes.Lines(p) {
			level := hclog.Debug
			if bytes.HasPrefix(line, []byte("[WARN]")) || bytes.HasPrefix(line, []byte("[ERROR]")) {
				level = hclog.Warn
			}
			o.log.Log(level, "the tier printed", "line", hclog.Quote(bytes.TrimSpace(line)))
		}
	}
	return o.Buffer.Write(p)
}

// appendTo adds the output, if there was any, to an error's message.
func (o *output) appendTo(err error) error {
	if text := strings.TrimSpace(o.String()); text != "" {
		return fmt.Errorf("%w\nIt printed:\n%s", err, text)
	}
	return err
}

// launch starts a tier's binary and completes the handshake.
func launch(
	ctx context.Context, binary, scratchDir, socketDir string, log hclog.Logger,
) (*plugin.Process, *output, error) {
	ctx, cancel := context.WithTimeout(ctx, handshakeTimeout)
	defer cancel()
	out := &output{Buffer: clip.New(keptOutputBytes), log: log}
	process, err := plugin.Launch(ctx, plugin.Command{
		Path: binary, Env: tierEnvironment(scratchDir), SocketDir: socketDir, Output: out,
	})
	if err != nil {
		return nil, nil, out.appendTo(err)
	}
	return process, out, nil
}
