// Package history keeps the record of every run, and shows it.
package history

import (
	"cmp"
	"encoding/json"
	"fmt"
	"sync"
	"time"

	"github.com/tierhost/tierhost/host-sdk/api"
	"github.com/tierhost/tierhost/host-sdk/internal/base/clip"
	"github.com/tierhost/tierhost/host-sdk/internal/base/errcode"
	"github.com/tierhost/tierhost/host-sdk/internal/secret"
	"github.com/tierhost/tierhost/records/canon"
	"github.com/tierhost/tierhost/records/database"
	"github.com/tierhost/tierhost/records/runs"
)

// What one run keeps of its host calls.
const (
	maxCallsBytes = 512 << 10
	maxValueBytes = 32 << 10
)

// A Transcript gathers what a run prints and the host calls that it makes. It is safe for concurrent use.
type Transcript struct {
	Logs *clip.Buffer

	mu          sync.Mutex
	calls       []byte // A JSON array, less its closing bracket.
	callsCut    bool
	logsCut     bool // Before this activation.
	attempts    []api.Attempt
	attemptsCut bool
	marks       int // Of attempts' starts and ends.
}

// NewTranscript returns an empty transcript.
func NewTranscript(logBytes int) *Transcript {
	return &Transcript{Logs: clip.New(logBytes)}
}

// ResumeTranscript goes on from what earlier activations of a run have stored.
func ResumeTranscript(tx database.Tx, runID string, logBytes int) (*Transcript, error) {
	t := NewTranscript(logBytes)
	logs, err := runs.GetDetail(tx, runID, runs.Logs)
	if err != nil {
		return nil, err
	}
	calls, err := runs.GetDetail(tx, runID, runs.Calls)
	attempts, attemptsErr := runs.GetDetail(tx, runID, runs.Attempts)
	t.attemptsCut = attempts.Cut || attempts.Data != nil && json.Unmarshal(attempts.Data, &t.attempts) != nil
	_, _ = t.Logs.Write(logs.Data)
	t.logsCut, t.callsCut, t.calls = logs.Cut, calls.Cut, calls.Data[:max(0, len(calls.Data)-1)]
	return t, cmp.Or(err, attemptsErr)
}

// AddCall notes a host call. args is as the op sent it, and may be anything.
func (t *Transcript) AddCall(name string, args, answer []byte, failure error, start time.Time) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if len(t.calls) > maxCallsBytes {
		t.callsCut = true
		return
	}
	separator := ','
	if len(t.calls) == 0 {
		separator = '['
	}
	if len(args) <= maxValueBytes {
		args, _ = canon.Normalize(args, 1000) // nil if it is not JSON.
	}
	cut := args == nil || len(args) > maxValueBytes || len(answer) > maxValueBytes
	t.callsCut = t.callsCut || cut
	t.calls = fmt.Appendf(t.calls, `%c{"name":%s,"args":%s,"answer":%s,"error":%s,"started_at":%q,"duration_ms":%.3f,"truncated":%t}`,
		separator, canon.AppendString(nil, name), keep(args, maxValueBytes), keep(answer, maxValueBytes), orNull(errcode.Encode(failure)),
		start.UTC().Format(time.RFC3339Nano), time.Since(start).Seconds()*1000, cut)
}

func keep(value []byte, most int) []byte {
	if len(value) == 0 || len(value) > most {
		return []byte("null")
	}
	return value
}

func orNull(value string) json.RawMessage { return keep([]byte(value), len(value)) }

// Size is about how much memory the transcript holds.
func (t *Transcript) Size() int {
	t.mu.Lock()
	defer t.mu.Unlock()
	return len(t.calls) + t.Logs.Kept()
}

// Save stores the transcript as it is now.
func (t *Transcript) Save(tx database.Tx, runID string, masker secret.Masker) error {
	t.mu.Lock()
	calls := runs.Detail{Cut: t.callsCut}
	if len(t.calls) > 0 {
		calls.Data = append(t.calls[:len(t.calls):len(t.calls)], ']')
	}
	attempts := runs.Detail{Cut: t.attemptsCut}
	if len(t.attempts) > 0 {
		attempts.Data, _ = json.Marshal(t.attempts) // They always encode.
	}
	t.mu.Unlock()
	calls.Data, attempts.Data = masker.JSON(calls.Data), masker.JSON(attempts.Data)
	if err := cmp.Or(runs.PutDetail(tx, runID, runs.Calls, calls), runs.PutDetail(tx, runID, runs.Attempts, attempts)); err != nil {
		return err
	}
	return runs.PutDetail(tx, runID, runs.Logs, runs.Detail{Data: []byte(masker.Text(t.Logs.String())), Cut: t.logsCut || t.Logs.Cut()})
}

// Progress rises whenever there is more to save.
func (t *Transcript) Progress() int {
	t.mu.Lock()
	defer t.mu.Unlock()
	return len(t.calls) + t.Logs.Total() + t.marks
}
