package history

import (
	"encoding/json"
	"time"

	"github.com/tierhost/tierhost/host-sdk/internal/base/clip"
	"github.com/tierhost/tierhost/host-sdk/internal/base/errcode"
	"github.com/tierhost/tierhost/plugin"
	"github.com/tierhost/tierhost/records/database"
	"github.com/tierhost/tierhost/records/runs"
)

const briefErrorBytes = 1 << 10

// A Summary is a run as a list shows it.
type Summary struct {
	ID             string          `json:"id"`
	Op             string          `json:"op"`
	Member         string          `json:"member"`
	Trigger        string          `json:"trigger"`
	Cause          json.RawMessage `json:"cause"`
	Status         runs.Status     `json:"status"`
	Stopping       runs.Status     `json:"stopping,omitempty"`
	Error          *plugin.Error   `json:"error"`
	Problem        string          `json:"problem,omitempty"`
	ProgramVersion string          `json:"program_version"`
	TierGeneration int             `json:"tier_generation"`
	CreatedAt      *time.Time      `json:"created_at"`
	StartedAt      *time.Time      `json:"started_at"`
	FinishedAt     *time.Time      `json:"finished_at"`
	WakeAt         *time.Time      `json:"wake_at"`
	ChangedAt      *time.Time      `json:"changed_at"`
}

// A View is all that is kept of a run.
type View struct {
	Summary
	Input     json.RawMessage `json:"input"`
	Result    json.RawMessage `json:"result"`
	Logs      string          `json:"logs"`
	Steps     []Step          `json:"steps"`
	Attempts  []Attempt       `json:"attempts"`
	Source    *Source         `json:"source"`
	Calls     json.RawMessage `json:"calls"`
	Writes    []Write         `json:"writes"`
	Truncated []string        `json:"truncated"` // The parts that were cut.
}

// A Step is a step, an undo, a sleep or a wait.
type Step struct {
	Seq        int             `json:"seq"`
	Kind       string          `json:"kind"`
	Name       string          `json:"name"`
	Occurrence int             `json:"occurrence"`
	Status     runs.Status     `json:"status"`
	Attempts   int             `json:"attempts"`
	Result     json.RawMessage `json:"result"`
	Error      json.RawMessage `json:"error"`
	StartedAt  *time.Time      `json:"started_at"`
	FinishedAt *time.Time      `json:"finished_at"`
	WakeAt     *time.Time      `json:"wake_at"`
}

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

func summarize(run *runs.Run) Summary {
	s := Summary{
		ID: run.ID, Op: run.Op, Member: run.Member, Trigger: run.Trigger, Cause: stored(run.Cause), Status: run.Status, Error: errcode.Decode(run.Error),
		ProgramVersion: run.ProgramVersion, TierGeneration: run.TierGeneration,
		CreatedAt: moment(run.CreatedAt), StartedAt: moment(run.StartedAt), FinishedAt: moment(run.FinishedAt), ChangedAt: moment(run.ChangedAt),
	}
	if !run.Status.Finished() {
		s.Stopping = run.StopIntent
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
func (r *Recorder) List(filter runs.Filter) (page []Summary, next string, err error) {
	r.Flush()
	limit := filter.Limit
	filter.Limit++
	found, err := runs.List(r.db.Direct(), filter)
	page = []Summary{}
	for _, run := range found[:min(limit, len(found))] {
		page = append(page, brief(run))
	}
	if len(found) > limit {
		next = page[limit-1].ID
	}
	return page, next, err
}

// Changed returns some of the runs that were written after a time, and the time now, both by the database's clock.
func (r *Recorder) Changed(since int64, limit int) (changed []Summary, now int64, err error) {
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
func brief(run *runs.Run) Summary {
	s := summarize(run)
	if s.Error != nil {
		s.Error.Message = clip.Text(s.Error.Message, briefErrorBytes)
	}
	return s
}

// Show returns one run.
func (r *Recorder) Show(id string) (view View, err error) {
	r.Flush()
	masker := r.masks.Current()
	err = r.db.Read(func(tx database.Tx) error {
		run, err := runs.Get(tx, id)
		if err != nil {
			return err
		}
		view = View{Summary: summarize(run), Steps: []Step{}, Writes: []Write{}, Truncated: []string{}}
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
		view.Input, view.Result, view.Calls, view.Logs = stored(parts[runs.Input]), stored(parts[runs.Result]), stored(parts[runs.Calls]), parts[runs.Logs]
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

func stepOf(e *runs.Entry) Step {
	step := Step{
		Seq: e.Seq, Kind: e.Kind, Name: e.Name, Occurrence: e.Occurrence, Status: e.Status, Attempts: e.Attempts,
		StartedAt: moment(e.StartedAt), FinishedAt: moment(e.FinishedAt), WakeAt: moment(e.WakeAt),
	}
	if e.Status == runs.Completed {
		step.Result = stored(e.Value)
	} else {
		step.Error = stored(e.Value)
	}
	return step
}
