package history

import (
	"cmp"
	"context"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/tierhost/tierhost/host-sdk/internal/app"
	"github.com/tierhost/tierhost/host-sdk/internal/secret"
	"github.com/tierhost/tierhost/records/database"
	"github.com/tierhost/tierhost/records/runs"
)

const (
	// batchDelay is how long a sync run's record may wait for others to share a transaction with.
	batchDelay = 250 * time.Millisecond
	// Past either of these, the call that adds a record writes the batch itself.
	maxBatchRuns  = 256
	maxBatchBytes = 16 << 20

	// maxSyncValueBytes bounds the input and the result that a sync run keeps.
	maxSyncValueBytes = 256 << 10
)

// A Record is a sync run that has finished.
type Record struct {
	Run           runs.Run
	Version       app.Version
	Input, Result []byte
	Transcript    *Transcript
}

// A Recorder writes the records of sync runs in batches, off the calls' path.
type Recorder struct {
	db    *database.DB
	masks *secret.Source
	log   hclog.Logger

	writing sync.Mutex
	mu      sync.Mutex
	batch   []Record
	bytes   int
	timer   *time.Timer
}

// NewRecorder returns a recorder on db.
func NewRecorder(db *database.DB, masks *secret.Source, log hclog.Logger) *Recorder {
	return &Recorder{db: db, masks: masks, log: log}
}

// Add queues a record.
func (r *Recorder) Add(record Record) {
	r.mu.Lock()
	if r.batch = append(r.batch, record); len(r.batch) == 1 {
		r.timer = time.AfterFunc(batchDelay, r.Flush)
	}
	r.bytes += len(record.Input) + len(record.Result) + record.Transcript.Size()
	full := len(r.batch) >= maxBatchRuns || r.bytes >= maxBatchBytes
	r.mu.Unlock()
	if full {
		r.Flush()
	}
}

// Flush returns once all that was added is stored. Records that cannot be are reported and dropped: their calls are over.
func (r *Recorder) Flush() {
	r.writing.Lock()
	defer r.writing.Unlock()
	r.mu.Lock()
	batch := r.batch
	if r.batch, r.bytes = nil, 0; r.timer != nil {
		r.timer.Stop()
	}
	r.mu.Unlock()
	if len(batch) == 0 {
		return
	}
	masker := r.masks.Current()
	err := r.db.Write(context.Background(), func(tx database.Tx) (err error) {
		for i := 0; i < len(batch) && err == nil; i++ {
			err = batch[i].store(tx, masker)
		}
		return err
	})
	if err != nil {
		r.log.Error("cannot record runs", "count", len(batch), "error", err)
	}
}

// Close stores what is left.
func (r *Recorder) Close() error {
	r.Flush()
	return nil
}

func (record *Record) store(tx database.Tx, masker secret.Masker) error {
	if record.Version.Program.Err == nil {
		record.Run.ProgramVersion = record.Version.ID()
		if err := runs.PutProgram(tx, record.Run.ProgramVersion, record.Version.Files); err != nil {
			return err
		}
	}
	bounded := func(value []byte) runs.Detail {
		if len(value) > maxSyncValueBytes {
			return runs.Detail{Cut: true}
		}
		return runs.Detail{Data: masker.JSON(value)}
	}
	id := record.Run.ID
	return cmp.Or(runs.Insert(tx, &record.Run), record.Transcript.Save(tx, id, masker),
		runs.PutDetail(tx, id, runs.Input, bounded(record.Input)), runs.PutDetail(tx, id, runs.Result, bounded(record.Result)))
}
