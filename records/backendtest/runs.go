package backendtest

import (
	"errors"
	"testing"

	"github.com/tierhost/tierhost/records"
	"github.com/tierhost/tierhost/records/database"
	"github.com/tierhost/tierhost/records/releases"
	"github.com/tierhost/tierhost/records/runs"
)

func newRun(status runs.Status) *runs.Run {
	run := &runs.Run{ID: runs.NewID(), Op: "op", Member: "ann", Trigger: runs.Background, Cause: "{}", Durable: true, ProgramVersion: "v1", SlotKey: "k", Status: status, DueAt: 5}
	if status.Finished() {
		run.FinishedAt = 1
	}
	return run
}

func oneFile() map[string][]byte { return map[string][]byte{"server/é": {0, 255}} }

var runCases = map[string]testCase{
	"runs and their journals come back whole": func(t *testing.T, db, other *database.DB) {
		run := newRun(runs.Waiting)
		entry := &runs.Entry{Seq: 1, Place: runs.Place{Kind: runs.Wait, Name: "go", Occurrence: 1}, Status: runs.Waiting, HasUndo: true, WakeAt: 1 << 50, Value: `"\u0000"`}
		sent := &runs.Write{RunID: run.ID, Step: 1, Ordinal: 1, Changes: true, State: runs.InDoubt, ApprovalID: "apr_1", Approval: runs.Pending, ExpiresAt: 9}
		write(t, db, func(tx database.Tx) {
			check(t, runs.Insert(tx, run))
			run.Fence, run.Nudged = 1<<40, true
			check(t, errors.Join(runs.Save(tx, run), runs.PutEntry(tx, run.ID, entry), runs.PutEntry(tx, run.ID, entry), runs.PutWrite(tx, sent), runs.PutWrite(tx, sent),
				runs.PutDetail(tx, run.ID, runs.Logs, runs.Detail{Data: []byte("\x00"), Cut: true}), runs.AddSignal(tx, run.ID, "go", []byte("1"), 2)))
		})
		write(t, other, func(tx database.Tx) {
			for _, found := range [][]*runs.Run{
				must(runs.Due(tx, runs.Waiting, 5, 9))(t), must(runs.InSlot(tx, "op", "k", false, 9))(t), must(runs.Changed(tx, run.ChangedAt-1, 9))(t),
				must(runs.List(tx, runs.Filter{Op: "op", Status: runs.Waiting, Before: "run_g", Limit: 9}))(t),
			} {
				expect(t, found, []*runs.Run{run})
			}
			for _, found := range [][]*runs.Write{must(runs.Writes(tx, run.ID, 9))(t), must(runs.WithoutUndo(tx, run.ID))(t), must(runs.PendingApprovals(tx, 8, 9))(t)} {
				expect(t, found, []*runs.Write{sent})
			}
			expect(t, must(runs.Journal(tx, run.ID))(t), []*runs.Entry{entry})
			expect(t, must(runs.GetDetail(tx, run.ID, runs.Logs))(t), runs.Detail{Data: []byte("\x00"), Cut: true})
			expect(t, must(runs.HasAwaitedSignal(tx, run.ID))(t), true)
			expect(t, must(runs.TakeSignal(tx, run.ID, "go", 2))(t)+must(runs.TakeSignal(tx, run.ID, "go", 2))(t), "1")
			check(t, runs.ReleaseWrites(tx, run.ID))
			expect(t, must(runs.FindApproval(tx, "apr_1"))(t).Approval, runs.Withdrawn)
			_, err := runs.Get(tx, "\x00")
			expect(t, reasonOf(err), records.NotFound)
		})
	},
	"a write sees all before it, and no other meanwhile": func(t *testing.T, db, other *database.DB) {
		expect(t, race(db, other, func(on *database.DB, _ int) (first bool) {
			return nil != on.Write(t.Context(), func(tx database.Tx) error {
				key, err := runs.FindKey(tx, "api", "k", 0)
				if first = key == nil; first {
					err = runs.PutKey(tx, runs.Key{Scope: "api", Name: "k", ExpiresAt: 1})
				}
				slots, slotsErr := runs.NextSlots(tx)
				return errors.Join(err, slotsErr, runs.SetNextSlot(tx, "s", slots["s"]+1))
			}) || first
		}), 1)
		expect(t, must(runs.NextSlots(db.Direct()))(t), map[string]int64{"s": 40})
	},
	"pruning keeps the newest runs, and what releases need": func(t *testing.T, db, _ *database.DB) {
		write(t, db, func(tx database.Tx) {
			for _, version := range []string{"released", "unused", "newest"} {
				run := newRun(runs.Completed)
				run.ProgramVersion = version
				check(t, errors.Join(runs.Insert(tx, run), runs.PutProgram(tx, version, oneFile)))
			}
			must(releases.Add(tx, releases.Release{ProgramVersion: "released"}))(t)
			must(runs.Prune(tx, 1, 0))(t)
			expect(t, len(must(runs.List(tx, runs.Filter{Limit: 9}))(t)), 1)
			for version, files := range map[string]map[string][]byte{"released": oneFile(), "unused": {}, "newest": oneFile()} {
				expect(t, must(runs.GetProgram(tx, version))(t), files)
			}
		})
	},
	"one release is active": func(t *testing.T, db, other *database.DB) {
		expect(t, race(db, other, func(on *database.DB, _ int) bool {
			return nil == on.Write(t.Context(), func(tx database.Tx) error {
				_, err := releases.Add(tx, releases.Release{})
				return err
			})
		}), 40)
		write(t, db, func(tx database.Tx) {
			for _, step := range [][2]int{{0, 39}, {0, 38}, {40, 40}, {1, 1}} {
				must(releases.Rollback(tx, step[0]))(t)
				expect(t, must(releases.Active(tx))(t).Number, step[1])
			}
			for to, reason := range map[int]records.Reason{0: records.Conflict, 41: records.NotFound} {
				_, err := releases.Rollback(tx, to)
				expect(t, reasonOf(err), reason)
			}
		})
	},
}
