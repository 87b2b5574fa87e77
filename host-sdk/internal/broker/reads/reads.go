// Package reads remembers what an op has read, so that the host can tell whether it is still true.
//
// It does so by reading again and comparing the answers. That needs no lock and no version, covers queries as well
// as records, and works whichever host has written. Transactions and live results both rest on it.
package reads

import (
	"context"
	"crypto/sha256"
	"net/http"
	"time"

	"github.com/tierhost/tierhost/host-sdk/internal/base/errcode"
	"github.com/tierhost/tierhost/plugin"
	"github.com/tierhost/tierhost/records/database"
)

// A Read is one question about the app's data.
type Read struct {
	// Topic is announced by every write that could change the answer.
	Topic database.Topic
	// MaxAge, if set, is how often to repeat a read whose answer changes with time alone.
	MaxAge time.Duration
	// Fetch returns the answer. It changes none of the app's data.
	Fetch func(ctx context.Context, tx database.Tx) ([]byte, error)
	// First, if set, takes the place of Fetch the first time, outside any transaction. It may build an index.
	First func(ctx context.Context) ([]byte, error)
}

// Do makes the read for the first time.
func (r Read) Do(ctx context.Context, db *database.DB) ([]byte, error) {
	if r.First != nil {
		return r.First(ctx)
	}
	return r.Fetch(ctx, db.Direct())
}

// A digest stands for an answer or a refusal. The zero digest stands for a failure, and matches nothing.
type digest [sha256.Size]byte

func digestOf(answer []byte, err error) digest {
	if err == nil {
		return sha256.Sum256(answer)
	}
	if plugin.AsError(errcode.Add(err)).Code.Status() < http.StatusInternalServerError {
		return sha256.Sum256([]byte("\x00" + err.Error()))
	}
	return digest{}
}

// A Log holds the reads of one attempt at a transaction. The zero value is empty.
type Log struct {
	reads   []Read
	digests []digest
}

// Add notes a read and what came of it. A failure is left out, since it has told the op nothing about the data.
func (l *Log) Add(read Read, answer []byte, err error) {
	if seen := digestOf(answer, err); seen != (digest{}) {
		l.reads, l.digests = append(l.reads, read), append(l.digests, seen)
	}
}

// Len is the number of reads.
func (l *Log) Len() int { return len(l.reads) }

// StillHolds reports whether every read would have the same answer in tx.
func (l *Log) StillHolds(ctx context.Context, tx database.Tx) (bool, error) {
	for i, read := range l.reads {
		answer, err := read.Fetch(ctx, tx)
		switch digestOf(answer, err) {
		case digest{}:
			return false, err
		case l.digests[i]:
		default:
			return false, nil
		}
	}
	return true, nil
}
