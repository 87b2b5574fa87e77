package jobs

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tierhost/tierhost/host-sdk/internal/base/jsonobject"
	"github.com/tierhost/tierhost/host-sdk/internal/broker"
	"github.com/tierhost/tierhost/plugin"
	"github.com/tierhost/tierhost/records/canon"
	"github.com/tierhost/tierhost/records/database"
	"github.com/tierhost/tierhost/records/runs"
)

// What one run's journal may hold. Undos do not count.
const (
	maxEntries      = 10_000
	maxJournalBytes = 32 << 20
)

// doFinish is one of the things that the host tells a harness to do; see docs/writing-a-tier.md.
var doFinish = []byte(`{"do":"finish"}`)

// A journal makes every decision of one activation of a durable run. It reads the stored entries once.
type journal struct {
	a *activation

	mu       sync.Mutex
	entries  map[runs.Place]*runs.Entry
	bytes    int
	finished int                // Entries that have a FinishSeq.
	seen     map[runs.Place]int // Occurrences so far, by place without one.
	policies map[int]policy     // Of the steps that this activation has reached, by seq.
	running  map[int]*attempt   // By seq.
	toUndo   []*runs.Entry      // Newest first, once unwinding.
	closed   bool
	// Of the run's writes: their number and size, and by seq when the approval that a step waits for expires.
	writes, writeBytes int
	heldUntil          map[int]int64
	// Of the stored steps, sleeps and waits, and of the steps that need undoing, those that the replay has yet to reach.
	unreached, unreachedUndos int

	// How the activation ended. These are read once it has.
	progressed bool
	suspended  bool
	wakeAt     int64
	verdict    error // Why the host fails the run.
	unwinding  atomic.Bool
	unwound    bool
}

func newJournal(a *activation, stored []*runs.Entry) *journal {
	j := &journal{a: a, entries: map[runs.Place]*runs.Entry{}, seen: map[runs.Place]int{}, policies: map[int]policy{}, running: map[int]*attempt{}, heldUntil: map[int]int64{}}
	for _, entry := range stored {
		j.keep(entry)
		j.countReach(entry, 1)
	}
	return j
}

func needsUndo(entry *runs.Entry) bool { return entry.HasUndo && entry.Status == runs.Completed }

func (j *journal) countReach(entry *runs.Entry, change int) {
	if entry.Parent == 0 {
		j.unreached += change
	}
	if needsUndo(entry) {
		j.unreachedUndos += change
	}
}

func (j *journal) keep(entry *runs.Entry) {
	if old := j.entries[entry.Place]; old != nil {
		j.bytes -= len(old.Value)
	}
	j.entries[entry.Place], j.bytes, j.finished = entry, j.bytes+len(entry.Value), max(j.finished, entry.FinishSeq)
}

// Call implements broker.Journal.
func (j *journal) Call(ctx context.Context, name string, args jsonobject.Object) ([]byte, error) {
	j.mu.Lock()
	defer j.mu.Unlock()
	answer, err := map[string]func(context.Context, jsonobject.Object) ([]byte, error){
		"step_begin": j.beginStep, "step_end": j.endStep, "sleep": j.sleep, "wait": j.wait, "settle": j.settle,
	}[name](ctx, args)
	if err == nil && j.unreached > 0 {
		answer = append([]byte(`{"behind":true,`), answer[1:]...)
	}
	return answer, j.cutIfUnwritable(err)
}

// cutIfUnwritable keeps the op from catching a failure of the store: its replay would take another path.
func (j *journal) cutIfUnwritable(err error) error {
	if _, coded := errors.AsType[*plugin.Error](err); err != nil && !coded || errors.Is(err, database.ErrUnavailable) {
		j.a.cut(plugin.Errorf(plugin.CodeUnavailable, "cannot write the journal: %v", err))
	}
	return err
}

// reach finds the entry for the next step, sleep or wait of a name, or makes one that is not stored yet.
func (j *journal) reach(kind, name string, args jsonobject.Object) (runs.Entry, error) {
	switch {
	case !canon.IsNull(args.Value("step")):
		return runs.Entry{}, plugin.Errorf(plugin.CodeBadRequest, "a %s cannot be inside a step or an undo; move it out", kind)
	case string(args.Value("overlaps")) == "true":
		return runs.Entry{}, plugin.Errorf(plugin.CodeBadRequest, "the %s %q is under way already; give those that run side by side different names, and bound one with its timeout, not with a race", kind, name)
	}
	place := runs.Place{Kind: kind, Name: name}
	j.seen[place]++
	place.Occurrence = j.seen[place]
	if stored := j.entries[place]; stored != nil {
		j.countReach(stored, -1)
	}
	return j.entryAt(place), nil
}

// entryAt returns a copy, so that a change counts only once it is stored.
func (j *journal) entryAt(place runs.Place) runs.Entry {
	if entry := j.entries[place]; entry != nil {
		return *entry
	}
	return runs.Entry{Seq: len(j.entries) + 1, Place: place, StartedAt: j.a.engine.now()}
}

// store writes an entry, after change, if given, has had its say in the same transaction.
func (j *journal) store(ctx context.Context, entry *runs.Entry, change func(database.Tx, *runs.Run) error) error {
	err := j.a.write(ctx, func(tx database.Tx, run *runs.Run) error {
		if change != nil {
			if err := change(tx, run); err != nil {
				return err
			}
		}
		if entry.Status.Finished() {
			entry.FinishedAt, entry.WakeAt = j.a.engine.now(), 0
		}
		if entry.Status.Finished() && entry.Parent == 0 {
			entry.FinishSeq = j.finished + 1
		}
		if err := j.checkRoom(entry); err != nil {
			return err
		}
		return runs.PutEntry(tx, run.ID, entry)
	})
	if err == nil {
		j.progressed = j.progressed || entry.Status.Finished() || entry.Failures > j.entryAt(entry.Place).Failures
		j.keep(new(*entry))
	}
	return err
}

// checkRoom fails the run if an entry is past a limit. A step's result is stored first, as its undo will need it.
func (j *journal) checkRoom(entry *runs.Entry) error {
	if j.entries[entry.Place] != nil || j.unwinding.Load() {
		return nil
	}
	return j.checkTotals(entry.Seq)
}

func (j *journal) checkTotals(entries int) error {
	switch {
	case entries+j.writes > maxEntries:
		return j.fail(plugin.Errorf(plugin.CodePayloadTooLarge, "the run is past %d steps, sleeps, waits and effects; go on in a new run, with ctx.jobs.start", maxEntries))
	case j.bytes+j.writeBytes > maxJournalBytes:
		return j.fail(plugin.Errorf(plugin.CodePayloadTooLarge, "the run's journal is past %d bytes; keep large values in records, and return their ids", maxJournalBytes))
	}
	return nil
}

// fail ends the process, so that the op cannot catch the reason.
func (j *journal) fail(reason error) error {
	j.verdict = reason
	j.a.cut(reason)
	return reason
}

func refuseIfStopping(_ database.Tx, run *runs.Run) error {
	if run.StopIntent != "" {
		return broker.ErrStopping
	}
	return nil
}

// after gives the time at which a delay is surely over.
func (j *journal) after(delay time.Duration) int64 {
	if delay == 0 {
		return j.a.engine.now()
	}
	return j.a.engine.Now().Add(delay).UnixMilli() + 1
}

// park has the op wait for good. If wakeAt is not 0, the run is activated again by then.
func (j *journal) park(wakeAt int64) []byte {
	if wakeAt > 0 && (j.wakeAt == 0 || wakeAt < j.wakeAt) {
		j.wakeAt = wakeAt
	}
	return []byte(`{"do":"park"}`)
}

// answer tells the harness what an entry that is not running comes to.
func (j *journal) answer(entry *runs.Entry) []byte {
	switch entry.Status {
	case runs.Completed:
		return fmt.Appendf(nil, `{"do":"return","order":%d,"step":%d,"value":%s}`, entry.FinishSeq, entry.Seq, entry.Value)
	case runs.Failed:
		return fmt.Appendf(nil, `{"do":"throw","error":%s,"order":%d}`, entry.Value, entry.FinishSeq)
	}
	return j.park(j.wakeTime(entry))
}

// wakeTime is when an entry's backoff, sleep or wait for approval is over.
func (j *journal) wakeTime(entry *runs.Entry) int64 { return max(entry.WakeAt, j.heldUntil[entry.Seq]) }

// close stops the clocks of the attempts that were left running.
func (j *journal) close() {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.closed = true
	for _, attempt := range j.running {
		attempt.stopClock()
	}
}
