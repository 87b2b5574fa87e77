package tier

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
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

// A tier gets only the variables that it takes to find a runtime through a
// version manager. Ops get none of them.
var passedVariables = []string{
	"PATH=", "HOME=", "USER=", "XDG_", "PYENV_", "NVM_DIR=", "NODENV_", "ASDF_", "MISE_", "VOLTA_", "FNM_", "PROTO_",
}

func tierEnvironment(scratchDir string) []string {
	return append(slices.DeleteFunc(os.Environ(), func(variable string) bool {
		return !slices.ContainsFunc(passedVariables, func(prefix string) bool { return strings.HasPrefix(variable, prefix) })
	}), "TMPDIR="+scratchDir)
}

// output keeps both ends of what a tier prints, and passes it to the host's log.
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

// after adds the output, if there was any, to an account of a failure.
func (o *output) after(err error) error {
	if text := strings.TrimSpace(o.String()); text != "" {
		return fmt.Errorf("%w\nIt printed:\n%s", err, text)
	}
	return err
}

func launch(ctx context.Context, binary, scratchDir, socketDir string, log hclog.Logger) (*plugin.Process, *output, error) {
	ctx, cancel := context.WithTimeout(ctx, handshakeTimeout)
	defer cancel()
	out := &output{Buffer: clip.New(keptOutputBytes), log: log}
	process, err := plugin.Launch(ctx, plugin.Command{Path: binary, Env: tierEnvironment(scratchDir), SocketDir: socketDir, Output: out})
	if err != nil {
		return nil, nil, out.after(err)
	}
	return process, out, nil
}

// Install checks that source is a tier that this host can talk to, and then puts
// it in dir in one step. It returns the new path.
func Install(ctx context.Context, source, name, dir, socketDir string) (string, error) {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return "", err
	}
	staged, _, err := copyBinary(source, dir)
	if err != nil {
		return "", err
	}
	var process *plugin.Process
	if err = checkTrust(staged); err == nil {
		process, _, err = launch(ctx, staged, socketDir, socketDir, hclog.NewNullLogger())
	}
	if err != nil {
		return "", errors.Join(err, os.Remove(staged))
	}
	process.Close()
	installed := filepath.Join(dir, BinaryPrefix+name)
	if err := os.Rename(staged, installed); err != nil {
		return "", errors.Join(err, os.Remove(staged))
	}
	return installed, nil
}
