// Package command runs the programs that a host needs to build a commit, such as git and npm.
package command

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/tierhost/tierhost/host-sdk/internal/base/clip"
)

const keptOutputBytes = 2 << 10

// A Runner runs programs in one folder.
type Runner struct {
	// Dir must be trusted, because version managers choose a program by the files in it.
	Dir string
	Env []string
}

// Environment returns the host's variables, without its own secrets and those that begin with any of the prefixes.
func Environment(without ...string) []string {
	without = append([]string{"TIERHOST_", "PG"}, without...)
	return slices.DeleteFunc(os.Environ(), func(variable string) bool {
		return slices.ContainsFunc(without, func(prefix string) bool { return strings.HasPrefix(variable, prefix) })
	})
}

// Run runs a program to its end, or until ctx ends. Its error has the start and the end of what the program printed.
func (r Runner) Run(ctx context.Context, stdout io.Writer, name string, args ...string) error {
	cmd, stderr := exec.CommandContext(ctx, name, args...), clip.New(keptOutputBytes)
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr, cmd.WaitDelay = r.Dir, r.Env, stdout, stderr, time.Second
	// In a session of its own it cannot prompt on the terminal, and its children can be killed with it.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	err := cmd.Run()
	switch {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case errors.Is(err, exec.ErrNotFound):
		return fmt.Errorf("%s is not installed on the host, or is not on its PATH", name)
	}
	return fmt.Errorf("%s failed (%w): %s", filepath.Base(name), err, strings.TrimSpace(stderr.String()))
}

// Output is like [Runner.Run], and returns what a program that prints little has printed.
func (r Runner) Output(ctx context.Context, name string, args ...string) (string, error) {
	stdout := clip.New(64 << 10)
	err := r.Run(ctx, stdout, name, args...)
	return strings.TrimSpace(stdout.String()), err
}
