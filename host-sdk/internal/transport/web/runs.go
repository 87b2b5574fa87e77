package web

import (
	"cmp"
	"net/http"
	"strconv"

	"github.com/tierhost/tierhost/host-sdk/internal/base/jsonobject"
	"github.com/tierhost/tierhost/host-sdk/internal/jobs"
	"github.com/tierhost/tierhost/host-sdk/internal/runner"
	"github.com/tierhost/tierhost/plugin"
	"github.com/tierhost/tierhost/records/runs"
)

const (
	defaultRunsPage = 50
	maxRunsPage     = 1000
)

var errNoCursor = plugin.Errorf(plugin.CodeBadRequest, "after is not a cursor; pass the next_cursor of the page before")

func (a *Admin) withObject(w http.ResponseWriter, r *http.Request, known []string, use func(jsonobject.Object) error) error {
	if r.ContentLength == 0 {
		return use(nil)
	}
	return a.Bodies.withObject(w, r, a.limits(), known, use)
}

func writeDone(w http.ResponseWriter, err error) error {
	if err != nil {
		return err
	}
	return writeJSON(w, http.StatusOK, struct{}{})
}

func (a *Admin) startRun(w http.ResponseWriter, r *http.Request) error {
	return a.withObject(w, r, []string{"op", "input", "member", "idempotency_key"}, func(body jsonobject.Object) error {
		op, opErr := body.String("op")
		member, memberErr := body.String("member")
		key, keyErr := body.String("idempotency_key")
		if err := cmp.Or(opErr, memberErr, keyErr); err != nil {
			return err
		}
		if op == "" {
			return plugin.Errorf(plugin.CodeBadRequest, `the body names no op; send {"op": ...}`)
		}
		id, err := a.Jobs.Start(r.Context(), jobs.Request{Op: op, Member: cmp.Or(member, runner.DefaultMember), Input: body.Value("input"), Key: key})
		if err != nil {
			return err
		}
		return writeJSON(w, http.StatusAccepted, map[string]string{"id": id})
	})
}

func (a *Admin) listRuns(w http.ResponseWriter, r *http.Request) error {
	query := r.URL.Query()
	filter := runs.Filter{Op: query.Get("op"), Status: runs.Status(query.Get("status")), Before: query.Get("after")}
	var err error
	if filter.Limit, err = strconv.Atoi(cmp.Or(query.Get("limit"), strconv.Itoa(defaultRunsPage))); err != nil || filter.Limit < 1 || filter.Limit > maxRunsPage {
		return plugin.Errorf(plugin.CodeBadRequest, "limit must be a whole number from 1 to %d", maxRunsPage)
	}
	if filter.Status != "" && !filter.Status.Known() {
		return plugin.Errorf(plugin.CodeBadRequest, "%.50q is not a status; choose from %q", filter.Status, runs.Statuses())
	}
	if filter.Before != "" && !runs.IsID(filter.Before) {
		return errNoCursor
	}
	page, next, err := a.Jobs.Recorder.List(filter)
	if err != nil {
		return err
	}
	return writeJSON(w, http.StatusOK, map[string]any{"runs": page, "next_cursor": cursor(next)})
}

func (a *Admin) showRun(w http.ResponseWriter, r *http.Request) error {
	view, err := a.Jobs.Recorder.Show(r.PathValue("id"))
	if err != nil {
		return err
	}
	return writeJSON(w, http.StatusOK, view)
}

func (a *Admin) cancelRun(w http.ResponseWriter, r *http.Request) error {
	return writeDone(w, a.Jobs.Cancel(r.Context(), r.PathValue("id")))
}

func (a *Admin) signalRun(w http.ResponseWriter, r *http.Request) error {
	return a.withObject(w, r, []string{"payload"}, func(body jsonobject.Object) error {
		return writeDone(w, a.Jobs.SendSignal(r.Context(), r.PathValue("id"), r.PathValue("name"), body.Value("payload")))
	})
}

func (a *Admin) resolveRun(w http.ResponseWriter, r *http.Request) error {
	return a.withObject(w, r, []string{"outcome", "response"}, func(body jsonobject.Object) error {
		outcome, err := body.String("outcome")
		if err != nil {
			return err
		}
		return writeDone(w, a.Jobs.Resolve(r.Context(), r.PathValue("id"), outcome, body.Value("response")))
	})
}
