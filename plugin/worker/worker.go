package worker

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"syscall"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/tierhost/tierhost/plugin"
)

// startTimeout bounds the time from starting a process to its ready frame.
const startTimeout = 30 * time.Second

// A process is a started worker, whoever its parent is.
type process interface {
	kill()
	// wait returns once the process is gone. It may be called again.
	wait() syscall.WaitStatus
}

// worker is one process, the channel to it and its folder.
type worker struct {
	dir     string
	log     hclog.Logger
	channel channel
	output  output
	process process
	found   report // The payload of its ready frame.
}

// childEnds are the descriptors that a worker gets.
type childEnds struct{ channel, output *os.File }

// report is the payload of a worker's ready and error frames.
type report struct {
	Message     string           `json:"message"`
	Problems    []plugin.Problem `json:"problems"`
	Packages    []plugin.Package `json:"packages"`
	OutOfMemory bool             `json:"out_of_memory"`
	NotStarted  bool             `json:"not_started"`
}

// startWorker calls start to create a process, and waits until it is ready. The
// worker owns dir, unless that is empty.
func startWorker(ctx context.Context, dir string, log hclog.Logger, start func(*worker, childEnds) error) (*worker, error) {
	w := &worker{dir: dir, log: log, output: output{buffer: make([]byte, chunkBytes)}}
	var ends childEnds
	var err error
	if w.channel, ends.channel, err = newChannel(); err != nil {
		return nil, err
	}
	if w.output.pipe, ends.output, err = os.Pipe(); err == nil {
		err = start(w, ends)
	}
	_, _ = ends.channel.Close(), ends.output.Close()
	if err == nil {
		err = w.awaitReady(ctx)
	}
	if err != nil {
		w.dispose()
		if _, coded := errors.AsType[*plugin.Error](err); !coded {
			err = plugin.Errorf(plugin.CodeUnavailable, "cannot start a worker: %v", err)
		}
		return nil, err
	}
	return w, nil
}

func (w *worker) awaitReady(ctx context.Context) error {
	ctx, cancel := context.WithTimeoutCause(ctx, startTimeout, fmt.Errorf("it was not ready after %v", startTimeout))
	defer cancel()
	stop := context.AfterFunc(ctx, w.interrupt)
	verb, payload, err := w.channel.receive(maxControlBytes)
	if verb == verbFlushing { // A harness may send every error in the same way.
		verb, payload, err = w.channel.receive(maxControlBytes)
	}
	if !stop() {
		return context.Cause(ctx)
	}
	var found report
	if err == nil && json.Unmarshal(payload, &found) == nil {
		switch verb {
		case verbReady:
			w.found = found
			return nil
		case verbError:
			return found.asError()
		}
	}
	w.process.kill()
	ending := describe(w.process.wait())
	w.output.drain(func([]byte) {})
	return fmt.Errorf("the runtime %s before it was ready; "+
		"it may need more memory_mb, or a path in read_paths. It printed:\n%s",
		ending, bytes.TrimSpace(w.output.tail.text))
}

func (r report) asError() *plugin.Error {
	err := plugin.ProblemsError(plugin.CodeUpstreamFailed, r.Problems...)
	err.NotStarted = r.NotStarted
	if r.Message != "" {
		err.Message = r.Message
	}
	return err
}

// interrupt ends any read or write on the channel.
func (w *worker) interrupt() { _ = w.channel.SetDeadline(time.Unix(1, 0)) }

func (w *worker) dispose() {
	if w.process != nil {
		w.process.kill()
		w.process.wait()
	}
	_, _ = w.channel.Close(), w.output.pipe.Close()
	removeScratch(w.log, w.dir)
}

func removeScratch(log hclog.Logger, dir string) {
	if err := plugin.RemoveScratch(dir); err != nil {
		log.Warn("cannot remove a scratch folder", "error", err)
	}
}

func describe(status syscall.WaitStatus) string {
	if status.Signaled() {
		return fmt.Sprintf("was ended by signal %d (%v)", status.Signal(), status.Signal())
	}
	return fmt.Sprintf("exited with status %d", status.ExitStatus())
}
