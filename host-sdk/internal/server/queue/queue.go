// Package queue hands out the activations of background runs through River, for all the apps of a server.
//
// A River client that is running wakes many times a second, even with nothing to do. So the queue
// starts one when a job is announced, and stops it when it has been idle for a while.
package queue

import (
	"cmp"
	"context"
	"database/sql"
	"log/slog"
	"maps"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/riverqueue/river"
	"github.com/riverqueue/river/riverdriver"

	"github.com/tierhost/tierhost/host-sdk/internal/base/faultlog"
	"github.com/tierhost/tierhost/records/database"
)

// Topic is announced when a job is added.
const Topic database.Topic = "jobs"

const (
	// idleTimeout is how long River keeps running after its last job.
	idleTimeout = 3 * time.Second
	// startTimeout keeps a connection that has gone silent from blocking the queue.
	startTimeout = 5 * time.Second
)

// activateArgs is the one kind of job.
type activateArgs struct {
	RunID string `json:"run_id"`
}

func (activateArgs) Kind() string { return "tierhost_activate" }

// A Queue is one database's River.
type Queue struct {
	driver   riverdriver.Driver[*sql.Tx]
	config   river.Config
	inserter *river.Client[*sql.Tx]
	log      hclog.Logger

	poked       chan struct{} // Makes Run look at the fields below.
	runningJobs atomic.Int32
	started     atomic.Bool // Whether a client is running.

	mu   sync.Mutex
	apps map[string]*AppQueue // By River's name for the queue. It has only those that are worked.
}

// New returns a queue that can add jobs. It hands them out only during [Queue.Run].
func New(db *database.DB, log hclog.Logger) (*Queue, error) {
	driver, _ := db.Queue()
	q := &Queue{driver: driver, log: log, poked: make(chan struct{}, 1), apps: map[string]*AppQueue{}}
	riverLog := log.StandardWriter(&hclog.StandardLoggerOptions{ForceLevel: hclog.Debug})
	q.config = river.Config{
		Logger:        slog.New(slog.NewTextHandler(riverLog, &slog.HandlerOptions{Level: slog.LevelWarn})),
		Workers:       river.NewWorkers(),
		FetchCooldown: time.Millisecond,
		// Time limits, retries and history belong to the run, not the job.
		JobTimeout:  -1,
		MaxAttempts: 1,
		// River's leader would clean up and rescue every job in the table, also those of other software.
		LeaderElectionDisabled: true,
	}
	river.AddWorker(q.config.Workers, river.WorkFunc(q.work))
	var err error
	q.inserter, err = river.NewClient(newAnnouncedDriver(driver), new(q.config))
	return q, err
}

func (q *Queue) work(_ context.Context, job *river.Job[activateArgs]) error {
	q.runningJobs.Add(1)
	defer q.poke() // This restarts the idle timeout.
	defer q.runningJobs.Add(-1)
	q.mu.Lock()
	app := q.apps[job.Queue]
	q.mu.Unlock()
	if app != nil { // Otherwise the app has just been closed, and a sweep will replace the job.
		app.activate(job.Args.RunID)
	}
	return nil
}

func (q *Queue) poke() {
	select {
	case q.poked <- struct{}{}:
	default:
	}
}

// Run hands out jobs until ctx ends, and then waits for those that are being worked.
func (q *Queue) Run(ctx context.Context) {
	w := &worker{queue: q}
	defer w.stopping.Wait()
	defer w.stop()
	faults := faultlog.Log{Logger: q.log, Message: "cannot take background runs"}
	idle := time.NewTimer(idleTimeout)
	defer idle.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-q.poked:
			faults.Report(w.update(q.takeDemand()))
			idle.Reset(idleTimeout)
		case <-idle.C:
			if q.runningJobs.Load() == 0 {
				w.stop()
			}
		}
	}
}

// takeDemand returns the queues to work, and the names of those that have been woken since the last call.
func (q *Queue) takeDemand() (queues map[string]river.QueueConfig, woken []string) {
	q.mu.Lock()
	defer q.mu.Unlock()
	queues = map[string]river.QueueConfig{}
	for name, app := range q.apps {
		queues[name] = river.QueueConfig{MaxWorkers: app.concurrency}
		if app.woken.Swap(false) {
			woken = append(woken, name)
		}
	}
	return queues, woken
}

// A worker is the River client that is running, if one is.
type worker struct {
	queue    *Queue
	client   *river.Client[*sql.Tx]
	driver   *announcedDriver
	queues   map[string]river.QueueConfig
	stopping sync.WaitGroup
}

// update makes River look for jobs in the woken queues. River fixes the size of a queue for a client's
// life, so a change starts a new client, while the old one finishes the jobs that it has.
func (w *worker) update(queues map[string]river.QueueConfig, woken []string) error {
	wanted := w.client != nil || len(woken) > 0
	if w.client != nil && maps.Equal(queues, w.queues) {
		for _, name := range woken {
			w.driver.announce(name)
		}
		return nil
	}
	w.stop()
	if !wanted || len(queues) == 0 {
		return nil
	}
	config, driver := w.queue.config, newAnnouncedDriver(w.queue.driver)
	config.Queues = queues
	client, err := river.NewClient(driver, &config)
	if err != nil {
		return err
	}
	// The context lasts as long as the client, so the timeout runs only while that starts.
	ctx, cancel := context.WithCancel(context.Background())
	timeout := time.AfterFunc(startTimeout, cancel)
	err = client.Start(ctx) // It begins by looking in every queue.
	if inTime := timeout.Stop(); err != nil || !inTime {
		return cmp.Or(err, ctx.Err())
	}
	w.client, w.driver, w.queues = client, driver, queues
	w.queue.started.Store(true)
	return nil
}

func (w *worker) stop() {
	if client := w.client; client != nil {
		w.client = nil
		w.queue.started.Store(false)
		w.stopping.Go(func() { _ = client.Stop(context.Background()) }) // It fails only if its context ends.
	}
}
