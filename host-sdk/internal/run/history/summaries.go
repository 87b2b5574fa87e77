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

// timeOf returns nil for 0, which means none.
func timeOf(millis int64) *time.Time {
	if millis == 0 {
		return nil
	}
	return new(time.UnixMilli(millis).UTC())
}

// validJSON returns nil for a damaged value, which would otherwise fail the whole answer.
func validJSON(value string) json.RawMessage {
	if !json.Valid([]byte(value)) {
		return nil
	}
	return json.RawMessage(value)
}

func summarize(run *runs.Run) api.RunSummary {
	s := api.RunSummary{
		ID: run.ID, Op: run.Op, Member: run.Member, Trigger: run.Trigger, Cause: validJSON(run.Cause), Parent: run.Parent,
		Status: api.Status(run.Status), Error: errcode.Decode(run.Error),
		ProgramVersion: run.ProgramVersion, TierGeneration: run.TierGeneration,
		CreatedAt: timeOf(run.CreatedAt), StartedAt: timeOf(run.StartedAt),
		FinishedAt: timeOf(run.FinishedAt), ChangedAt: timeOf(run.ChangedAt),
	}
	if !run.Status.Finished() {
		s.Stopping = api.Status(run.StopIntent)
	}
	if reason := errcode.Decode(run.Held); reason != nil && run.Status == runs.Queued {
		s.HeldSince = timeOf(run.HeldSince)
		if run.StopIntent != "" && s.Error != nil {
			s.Error.Message += "\nits undos cannot begin: " + reason.Message
		} else {
			s.Error = reason
		}
	}
	if run.Status == runs.Waiting {
		s.WakeAt = timeOf(run.DueAt)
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

// Changed returns up to limit runs that were written after a time, and the time now, both by the database's clock.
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

// brief shortens the error, to keep a list small.
func brief(run *runs.Run) api.RunSummary {
	s := summarize(run)
	if s.Error != nil {
		s.Error.Message = clip.Text(s.Error.Message, briefErrorBytes)
		if len(s.Error.Data) > briefErrorBytes {
			s.Error.Data = nil
		}
	}
	return s
}
