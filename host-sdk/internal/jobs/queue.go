package jobs

import (
	"context"
	"database/sql"
	"log/slog"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/riverqueue/river"
	"github.com/riverqueue/river/riverdriver"

	"github.com/tierhost/tierhost/records/database"
)

// activate is the one kind of job. A job whose run is no longer queued does nothing.
type activate struct {
	RunID string `json:"run_id"`
}

func (activate) Kind() string { return "tierhost_activate" }

// queue is all that the engine uses of River.
type queue struct {
	driver   riverdriver.Driver[*sql.Tx]
	name     string
	config   river.Config
	inserter *river.Client[*sql.Tx]

	mu       sync.Mutex
	worker   *river.Client[*sql.Tx]
	size     int
	stopped  bool
	stopping sync.WaitGroup
}

func (q *queue) init(db *database.DB, log hclog.Logger, work func(runID string)) (err error) {
	q.driver, q.name = db.Queue()
	q.config = river.Config{
		Logger:        slog.New(slog.NewTextHandler(log.StandardWriter(&hclog.StandardLoggerOptions{ForceLevel: hclog.Debug}), &slog.HandlerOptions{Level: slog.LevelWarn})),
		Workers:       river.NewWorkers(),
		FetchCooldown: time.Millisecond,
		// Time limits, retries and history are the run's, not the job's. Without a timeout, River would keep a dead host's jobs for good.
		JobTimeout:                  24 * time.Hour,
		MaxAttempts:                 1,
		CompletedJobRetentionPeriod: time.Minute,
		DiscardedJobRetentionPeriod: time.Minute,
	}
	river.AddWorker(q.config.Workers, river.WorkFunc(func(_ context.Context, job *river.Job[activate]) error {
		work(job.Args.RunID)
		return nil
	}))
	q.inserter, err = river.NewClient(q.driver, new(q.config))
	return err
}

// insert adds a job, which is handed out once the transaction is stored.
func (q *queue) insert(tx database.Tx, runID string) (jobID int64, err error) {
	inserted, err := q.inserter.InsertTx(context.Background(), tx.SQL(), activate{runID}, &river.InsertOpts{Queue: q.name})
	if err != nil {
		return 0, tx.Explain(err)
	}
	return inserted.Job.ID, nil
}

// work has size jobs worked at a time. River fixes that number for a client's
// life, so a change starts another, while the old one finishes what it has.
func (q *queue) work(size int) error {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.stopped || size == q.size {
		return nil
	}
	config := q.config
	config.Queues = map[string]river.QueueConfig{q.name: {MaxWorkers: size}}
	worker, err := river.NewClient(q.driver, &config)
	if err == nil {
		err = worker.Start(context.Background())
	}
	if err == nil {
		q.retire()
		q.worker, q.size = worker, size
	}
	return err
}

func (q *queue) retire() {
	if old := q.worker; old != nil {
		q.worker = nil
		q.stopping.Go(func() { _ = old.Stop(context.Background()) }) // It fails only if its context ends.
	}
}

// stop returns once no job is being worked.
func (q *queue) stop() {
	q.mu.Lock()
	q.stopped = true
	q.retire()
	q.mu.Unlock()
	q.stopping.Wait()
}
