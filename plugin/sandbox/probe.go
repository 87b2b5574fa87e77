package sandbox

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
)

const (
	probeMemoryBytes = 1 << 30
	probeFileName    = "outside"
)

// A Report says what the kernel enforces.
type Report struct {
	Mechanism string  `json:"mechanism"`
	Checks    []Check `json:"checks"`
}

// A Check is one thing that a confined process tried to do.
type Check struct {
	Action  string `json:"action"`
	Blocked bool   `json:"blocked"`
	// Optional marks a check that a full sandbox may fail.
	Optional bool `json:"optional"`
}

// Gaps lists what a confined process could do although it must not.
func (r Report) Gaps() []string {
	var gaps []string
	for _, check := range r.Checks {
		if !check.Blocked && !check.Optional {
			gaps = append(gaps, check.Action)
		}
	}
	return gaps
}

// target is what the probe tries to reach: a folder, a loopback port and a program, all supplied by its parent.
type target struct{ dir, port, program string }

func (t target) file() string { return filepath.Join(t.dir, probeFileName) }

// Probe finds out what the kernel enforces, by confining a process and letting
// it try. It makes its files in scratch, or in the temporary folder if that is empty.
func Probe(ctx context.Context, scratch string) (Report, error) {
	return probe(ctx, scratch, Policy{Read: Readable(nil, nil), DataBytes: probeMemoryBytes})
}

func probe(ctx context.Context, scratch string, policy Policy) (Report, error) {
	report := Report{Mechanism: mechanism()}
	dir, err := os.MkdirTemp(scratch, "tierhost-probe-")
	if err != nil {
		return report, err
	}
	defer os.RemoveAll(dir)
	self, err := os.Executable()
	if err != nil {
		return report, err
	}
	// Without loopback the attempt is refused by the sandbox or by the network, and the errors differ.
	port := 0
	if listener, err := net.Listen("tcp4", "127.0.0.1:0"); err == nil {
		defer listener.Close()
		port = listener.Addr().(*net.TCPAddr).Port
	}
	t := target{dir, strconv.Itoa(port), self}
	if err := os.WriteFile(t.file(), []byte("outside"), 0o600); err != nil {
		return report, err
	}

	cmd, err := Command(policy, self, probeArg, t.dir, t.port)
	if err != nil {
		return report, err
	}
	var stdout, stderr strings.Builder
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	if err := cmd.Start(); err != nil {
		return report, fmt.Errorf("trying the sandbox: %w", err)
	}
	defer context.AfterFunc(ctx, func() { _ = cmd.Process.Kill() })()
	if err := cmd.Wait(); err != nil {
		return report, fmt.Errorf("trying the sandbox: %w: %.500s", err, stderr.String())
	}
	err = json.Unmarshal([]byte(stdout.String()), &report.Checks)
	return report, err
}

// reportAttempts is the confined half of Probe. It does not return.
func reportAttempts(t target) {
	denied := func(err error) bool { return errors.Is(err, os.ErrPermission) }
	_, readErr := os.ReadFile(t.file())
	checks := []Check{
		{Action: "read other files", Blocked: denied(readErr)},
		{
			Action:  "write other files",
			Blocked: denied(os.WriteFile(t.file()+".new", nil, 0o600)) && denied(os.Truncate(t.file(), 0)),
		},
		{Action: "chmod other files", Blocked: denied(os.Chmod(t.file(), 0o400))},
		{Action: "use the network", Blocked: denied(t.connect())},
		{Action: "start programs", Blocked: denied(t.spawn())},
		{Action: "signal other processes", Blocked: denied(syscall.Kill(os.Getppid(), 0))},
		{Action: "exceed its memory", Blocked: errors.Is(reserve(probeMemoryBytes+1), syscall.ENOMEM), Optional: !limitsMemory},
	}
	if err := json.NewEncoder(os.Stdout).Encode(checks); err != nil {
		os.Exit(1)
	}
	os.Exit(0)
}

func (t target) connect() error {
	port, _ := strconv.Atoi(t.port)
	fd, err := syscall.Socket(syscall.AF_INET, syscall.SOCK_STREAM, 0)
	if err != nil {
		return err
	}
	return syscall.Connect(fd, &syscall.SockaddrInet4{Addr: [4]byte{127, 0, 0, 1}, Port: port})
}

// spawn starts the launcher with no valid policy, which ends at once.
func (t target) spawn() error {
	pid, err := syscall.ForkExec(t.program, []string{launcherName, "", ""}, nil)
	if err == nil {
		_, err = syscall.Wait4(pid, nil, 0, nil)
	}
	return err
}

func reserve(bytes int) error {
	_, err := syscall.Mmap(-1, 0, bytes, syscall.PROT_READ|syscall.PROT_WRITE,
		syscall.MAP_ANON|syscall.MAP_PRIVATE|syscall.MAP_NORESERVE)
	return err
}
