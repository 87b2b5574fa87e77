package worker

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/tierhost/tierhost/plugin/sandbox"
)

// CanFork reports whether a [Plan] may ask for a fork server. On macOS a forked
// child cannot confine itself further than its parent.
const CanFork = true

// The tier's requests to a fork server, which answers each with a result frame.
const (
	verbFork = "fork" // Carries a child's channel and output; the answer is its pid, or errno negated.
	verbReap = "reap" // Names a pid; the answer is its wait status.
	// verbConfine is a child's first frame, and carries its Landlock ruleset.
	verbConfine = "confine"

	forkServerTimeout = 10 * time.Second
)

// forker makes workers through a fork server, and replaces one that has died.
type forker struct {
	program *program
	mu      sync.Mutex
	server  *forkServer
}

func newForker(p *program) starter { return &forker{program: p} }

func (f *forker) start(ctx context.Context, w *worker, ends childEnds) error {
	child, err := f.fork(ctx, ends)
	if err != nil {
		return err
	}
	w.process = child
	confinement, err := sandbox.ForChild(f.program.policy(w.dir), child.pid)
	if err != nil {
		return err
	}
	var files []*os.File
	if confinement.Ruleset != nil {
		defer confinement.Ruleset.Close()
		files = append(files, confinement.Ruleset)
	}
	payload, err := json.Marshal(map[string]any{
		"dir": w.dir, "env": f.program.environment(w.dir), "limits": confinement.Limits, "filter": confinement.Filter,
	})
	if err != nil {
		return err
	}
	return w.channel.sendFiles(verbConfine, payload, files...)
}

func (f *forker) fork(ctx context.Context, ends childEnds) (*forked, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.server != nil {
		if child, err := f.server.fork(ends); !f.server.stopped.Load() || err == nil {
			return child, err
		}
		f.server = nil
	}
	policy := f.program.policy(f.program.copiesDir())
	policy.ForkServer, policy.Read = true, slices.Concat(policy.Read, f.program.plan.ServerReadPaths)
	w, err := startWorker(ctx, "", f.program.tier.log, func(w *worker, ends childEnds) (err error) {
		w.process, err = f.program.spawn(policy, f.program.copiesDir(), ends)
		return err
	})
	if err != nil {
		return nil, err
	}
	f.server = &forkServer{worker: w}
	return f.server.fork(ends)
}

func (f *forker) close() {
	if f.server != nil {
		f.server.stop()
	}
}

// forkServer is a runtime that has the program compiled and runs none of it.
// Its children die with it.
type forkServer struct {
	*worker
	mu      sync.Mutex
	stopped atomic.Bool
}

func (s *forkServer) fork(ends childEnds) (*forked, error) {
	pid, err := s.ask(verbFork, 0, ends.channel, ends.output)
	switch {
	case err != nil:
		return nil, err
	case pid < 0:
		return nil, fmt.Errorf("fork: %w", syscall.Errno(-pid))
	case pid <= 1:
		s.stop()
		return nil, fmt.Errorf("the fork server answered with pid %d", pid)
	}
	child, err := os.FindProcess(pid)
	return &forked{server: s, pid: pid, handle: child}, err
}

// ask makes one request, and stops a server that does not answer it.
func (s *forkServer) ask(verb string, argument int, files ...*os.File) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	err := s.channel.SetDeadline(time.Now().Add(forkServerTimeout))
	if err == nil {
		err = s.channel.sendFiles(verb, []byte(strconv.Itoa(argument)), files...)
	}
	var payload []byte
	if err == nil {
		_, payload, err = s.channel.receive(maxControlBytes)
	}
	answer := 0
	if err == nil {
		answer, err = strconv.Atoi(string(payload))
	}
	if err != nil {
		s.stop()
		return 0, fmt.Errorf("the fork server failed: %w", err)
	}
	return answer, nil
}

func (s *forkServer) stop() {
	if !s.stopped.Swap(true) {
		s.dispose()
	}
}

// forked is a fork server's child. The server reaps it only when told to, so
// that until then its pid names no other process.
type forked struct {
	server *forkServer
	pid    int
	handle *os.Process // A pidfd, because the pid can be reused once the server has died.
	reaped bool
	status syscall.WaitStatus
}

func (f *forked) kill() {
	if !f.reaped && !f.server.stopped.Load() {
		_ = f.handle.Kill() // It may have ended already.
	}
}

func (f *forked) wait() syscall.WaitStatus {
	if !f.reaped {
		status, err := f.server.ask(verbReap, f.pid)
		if err != nil {
			status = int(syscall.SIGKILL)
		}
		f.reaped, f.status = true, syscall.WaitStatus(status)
		_ = f.handle.Release() // It cannot fail here.
	}
	return f.status
}

// sendFiles sends a frame whose first bytes carry descriptors.
func (c channel) sendFiles(verb string, payload []byte, files ...*os.File) error {
	var fds []int
	for _, file := range files {
		fds = append(fds, int(file.Fd()))
	}
	if len(fds) == 0 {
		return c.send(verb, payload)
	}
	frame := fmt.Appendf(nil, "%s %s\n", verb, payload)
	n, _, err := c.WriteMsgUnix(frame, syscall.UnixRights(fds...), nil)
	if err == nil && n < len(frame) {
		_, err = c.Write(frame[n:])
	}
	return err
}
