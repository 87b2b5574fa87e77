package history

import (
	"fmt"
	"regexp"
	"strconv"
	"time"

	"github.com/tierhost/tierhost/host-sdk/api"
	"github.com/tierhost/tierhost/host-sdk/internal/base/errcode"
	"github.com/tierhost/tierhost/records/database"
	"github.com/tierhost/tierhost/records/runs"
)

const approvalsPage = 100

var timedCursor = regexp.MustCompile(`^(\d{1,18})/(\w{1,64})$`)

// cursorAt returns the cursor of a list that is ordered by a time and an id.
func cursorAt(millis int64, id string) api.Cursor {
	return api.Cursor(fmt.Sprintf("%d/%s", millis, id))
}

// placeOf is the inverse of cursorAt. An empty cursor gives zero values.
func placeOf(cursor api.Cursor) (millis int64, id string, err error) {
	if cursor == "" {
		return 0, "", nil
	}
	parts := timedCursor.FindStringSubmatch(string(cursor))
	if parts == nil {
		return 0, "", errcode.ErrBadCursor
	}
	millis, err = strconv.ParseInt(parts[1], 10, 64)
	return millis, parts[2], err
}

// Approvals returns a page of the approvals that can still be answered.
func (r *Recorder) Approvals(now time.Time, cursor api.Cursor) (list api.ApprovalList, err error) {
	var after runs.Write
	if after.ExpiresAt, after.ApprovalID, err = placeOf(cursor); err != nil {
		return list, err
	}
	list.Approvals = []api.Approval{}
	err = r.db.Read(func(tx database.Tx) error {
		pending, err := runs.PendingApprovals(tx, now.UnixMilli(), after, approvalsPage+1)
		if err != nil {
			return err
		}
		if len(pending) > approvalsPage {
			pending = pending[:approvalsPage]
			last := pending[approvalsPage-1]
			list.NextCursor = cursorAt(last.ExpiresAt, last.ApprovalID)
		}
		for _, w := range pending {
			run, err := runs.Get(tx, w.RunID)
			if err != nil {
				return err
			}
			template, connection, tool := sourceOfWrite(w)
			list.Approvals = append(list.Approvals, api.Approval{
				ID: w.ApprovalID, Run: run.ID, Op: run.Op, Member: run.Member, Template: template, Connection: connection, Tool: tool,
				Request: storedRequest(w.Request), ExpiresAt: timeOf(w.ExpiresAt),
			})
		}
		return nil
	})
	return list, err
}

// ApprovalIDs returns the ids on the first page of [Recorder.Approvals].
func (r *Recorder) ApprovalIDs(now time.Time) ([]string, error) {
	return runs.PendingApprovalIDs(r.db.Direct(), now.UnixMilli(), approvalsPage)
}
