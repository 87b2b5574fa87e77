package web

import (
	"net/http"

	"github.com/tierhost/tierhost/host-sdk/internal/base/jsonobject"
)

func (a *Admin) listApprovals(w http.ResponseWriter, _ *http.Request) error {
	approvals, err := a.Jobs.Recorder.Approvals(a.Jobs.Now())
	if err != nil {
		return err
	}
	return writeJSON(w, http.StatusOK, map[string]any{"approvals": approvals})
}

func (a *Admin) answerApproval(w http.ResponseWriter, r *http.Request) error {
	return a.withObject(w, r, []string{"decision"}, func(body jsonobject.Object) error {
		decision, err := body.String("decision")
		if err != nil {
			return err
		}
		return writeDone(w, a.Jobs.Answer(r.Context(), r.PathValue("id"), decision))
	})
}
