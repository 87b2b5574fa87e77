package history

import (
	"encoding/json"
	"time"

	"github.com/tierhost/tierhost/host-sdk/api"
	"github.com/tierhost/tierhost/host-sdk/internal/base/clip"
	"github.com/tierhost/tierhost/host-sdk/internal/base/errcode"
	"github.com/tierhost/tierhost/records/database"
	"github.com/tierhost/tierhost/records/runs"
)

const briefErrorBytes = 1 << 10

func moment(millis int64) *time.Time {
	if millis == 0 {
		return nil
	}
	return new(time.UnixMilli(millis).UTC())
}

// stored keeps one damaged value from spoiling a whole answer.
func stored(value string) json.RawMessage {
	if !json.Valid([]byte(value)) {
		return nil
	}
	return json.RawMessage(value)
}

func summarize(run *runs.Run) api.RunSummary {
	s := api.RunSummary{
		ID: run.ID, Op: run.Op, Member: run.Member, Trigger: run.Trigger, Cause: stored(run.Cause), Status: api.Status(run.Status), Error: errcode.Decode(run.Error),
		ProgramVersion: run.ProgramVersion, TierGeneration: run.TierGeneration,
		CreatedAt: moment(run.CreatedAt), StartedAt: moment(run.StartedAt), FinishedAt: moment(run.FinishedAt), ChangedAt: moment(run.ChangedAt),
	}
	if !run.Status.Finished() {
		s.Stopping = api.Status(run.StopIntent)
	}
	if run.Status == runs.Waiting {
		s.WakeAt = moment(run.DueAt)
	}
	if err := run.Check(); err != nil {
		s.Problem = "the stored run is inconsistent: " + err.Error()
	}
	return s
}

// List returns a page of runs, newest first, and the cursor of the next or "".
func (r *Recorder) List(filter runs.Filter) (page []api.RunSummary, next string, err error) {
	r.Flush()
	limit := filter.Limit
	filter.Limit++
	found, err := runs.List(r.db.Direct(), filter)
	page = []api.RunSummary{}
	for _, run := range found[:min(limit, len(found))] {
		page = append(page, brief(run))
	}
	if len(found) > limit {
		next = page[limit-1].ID
	}
	return page, next, err
}

// Changed returns some of the runs that were written after a time, and the time now, both by the database's clock.
func (r *Recorder) Changed(since int64, limit int) (changed []api.RunSummary, now int64, err error) {
	r.Flush()
	err = r.db.Read(func(tx database.Tx) error {
		found, err := runs.Changed(tx, since, limit)
		for _, run := range found {
			changed = append(changed, brief(run))
		}
		now = tx.Now()
		return err
	})
	return changed, now, err
}

// brief keeps a list small, however long its errors are.
func brief(run *runs.Run) api.RunSummary {
	s := summarize(run)
	if s.Error != nil {
		s.Error.Message = clip.Text(s.Error.Message, briefErrorBytes)
	}
	return s
}

// Show returns one run.
func (r *Recorder) Show(id string) (view api.Run, err error) {
	r.Flush()
	masker := r.masks.Current()
	err = r.db.Read(func(tx database.Tx) error {
		run, err := runs.Get(tx, id)
		if err != nil {
			return err
		}
		view = api.Run{RunSummary: summarize(run), Steps: []api.Step{}, Writes: []api.Write{}, Truncated: []string{}}
		parts := map[string]string{runs.Calls: "[]", runs.Attempts: "[]"}
		for _, part := range []string{runs.Input, runs.Result, runs.Logs, runs.Calls, runs.Attempts} {
			detail, err := runs.GetDetail(tx, id, part)
			if err != nil {
				return err
			}
			// A background run needs its own input and result as they are, so those are masked only here.
			if part == runs.Input || part == runs.Result {
				detail.Data = masker.JSON(detail.Data)
			}
			if len(detail.Data) > 0 {
				parts[part] = string(detail.Data)
			}
			if detail.Cut {
				view.Truncated = append(view.Truncated, part)
			}
		}
		view.Input, view.Result, view.Calls, view.Logs = stored(parts[runs.Input]), stored(parts[runs.Result]), hostCalls(parts[runs.Calls]), parts[runs.Logs]
		_ = json.Unmarshal([]byte(parts[runs.Attempts]), &view.Attempts) // A damaged part spoils no other.
		if view.Source, err = sourceOf(tx, run.ProgramVersion, view.Error, masker); err != nil {
			return err
		}
		writes, err := runs.Writes(tx, id, maxWritesShown+1)
		if err != nil {
			return err
		}
		if len(writes) > maxWritesShown {
			writes, view.Truncated = writes[:maxWritesShown], append(view.Truncated, "writes")
		}
		for _, w := range writes {
			view.Writes = append(view.Writes, writeOf(w))
		}
		journal, err := runs.Journal(tx, id)
		for _, entry := range journal {
			if entry.Kind != runs.Effect {
				entry.Name, entry.Value = masker.Text(entry.Name), string(masker.JSON([]byte(entry.Value)))
				view.Steps = append(view.Steps, stepOf(entry))
			}
		}
		return err
	})
	return view, err
}

func stepOf(e *runs.Entry) api.Step {
	step := api.Step{
		Seq: e.Seq, Kind: e.Kind, Name: e.Name, Occurrence: e.Occurrence, Status: api.Status(e.Status), Attempts: e.Attempts,
		StartedAt: moment(e.StartedAt), FinishedAt: moment(e.FinishedAt), WakeAt: moment(e.WakeAt),
	}
	if e.Status == runs.Completed {
		step.Result = stored(e.Value)
	} else {
		step.Error = stored(e.Value)
	}
	return step
}

// hostCalls decodes a run's stored host calls. Each is decoded by itself, so that a damaged one spoils no other.
func hostCalls(text string) []api.HostCall {
	var entries []json.RawMessage
	if json.Unmarshal([]byte(text), &entries) != nil {
		return nil
	}
	calls := make([]api.HostCall, len(entries))
	for i, entry := range entries {
		// A malformed time would stop the decoder, and masking a short secret can produce one.
		call := struct {
			*api.HostCall
			StartedAt string `json:"started_at"`
		}{HostCall: &calls[i]}
		_ = json.Unmarshal(entry, &call) // A field of the wrong type is left empty.
		calls[i].StartedAt, _ = time.Parse(time.RFC3339Nano, call.StartedAt)
	}
	return calls
}
