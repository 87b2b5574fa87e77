package history

import (
	"context"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/tierhost/tierhost/host-sdk/internal/app"
	"github.com/tierhost/tierhost/host-sdk/internal/secret"
	"github.com/tierhost/tierhost/records/database"
	"github.com/tierhost/tierhost/records/programs"
	"github.com/tierhost/tierhost/records/runs"
)

const (
	// batchDelay is how long the record of a sync call may wait to share a transaction with others.
	batchDelay = 250 * time.Millisecond
	// Past either of these limits, the call that adds a record writes the batch itself.
	maxBatchRuns  = 256
	maxBatchBytes = 16 << 20
)

// A Record is a sync call that has finished.
type Record struct {
	Run           runs.Run
	Version       app.Version
	Input, Result []byte
	Transcript    *Transcript
}

// A Recorder writes the records of sync calls in batches, after their callers have been answered.
// Its methods that read runs first write the batch, so they see every call that has finished.
type Recorder struct {
	db      *database.DB
	secrets *secret.Store
	log     hclog.Logger

	writing sync.Mutex
	mu      sync.Mutex
	batch   []Record
	bytes   int
	timer   *time.Timer
}

// NewRecorder returns a recorder on db.
func NewRecorder(db *database.DB, secrets *secret.Store, log hclog.Logger) *Recorder {
	return &Recorder{db: db, secrets: secrets, log: log}
}

// Add queues a record.
func (r *Recorder) Add(record Record) {
	r.mu.Lock()
	if len(r.batch) == 0 {
		r.timer = time.AfterFunc(batchDelay, r.Flush)
	}
	r.batch = append(r.batch, record)
	r.bytes += len(record.Input) + len(record.Result) + record.Transcript.size()
	full := len(r.batch) >= maxBatchRuns || r.bytes >= maxBatchBytes
	r.mu.Unlock()
	if full {
		r.Flush()
	}
}

// Flush stores every record that has been added. If that fails, it logs the error and drops them.
func (r *Recorder) Flush() {
	r.writing.Lock()
	defer r.writing.Unlock()
	r.mu.Lock()
	batch := r.batch
	r.batch, r.bytes = nil, 0
	if r.timer != nil {
		r.timer.Stop()
	}
	r.mu.Unlock()
	if len(batch) == 0 {
		return
	}
	masker := r.secrets.Masker()
	err := r.db.Write(context.Background(), func(tx database.Tx) error { return store(tx, batch, masker) })
	if err != nil {
		r.log.Error("cannot record runs", "count", len(batch), "error", err)
	}
}

func store(tx database.Tx, batch []Record, masker secret.Masker) error {
	versionIDs := map[app.Version]string{}
	for _, record := range batch {
		if version := record.Version; version.Program.Err == nil && versionIDs[version] == "" {
			versionIDs[version] = version.ID()
			if err := programs.Put(tx, versionIDs[version], version.Files); err != nil {
				return err
			}
		}
		record.Run.ProgramVersion = versionIDs[record.Version]
		if err := record.store(tx, masker); err != nil {
			return err
		}
	}
	return nil
}

func (record *Record) store(tx database.Tx, masker secret.Masker) error {
	if err := runs.Insert(tx, &record.Run); err != nil {
		return err
	}
	for part, value := range map[string][]byte{runs.Input: record.Input, runs.Result: record.Result} {
		detail := runs.Detail{Cut: len(value) > record.Transcript.MaxBytes()}
		if !detail.Cut {
			detail.Data = masker.JSON(value)
		}
		if err := runs.PutDetail(tx, record.Run.ID, part, detail); err != nil {
			return err
		}
	}
	return record.Transcript.Save(tx, record.Run.ID, masker)
}
