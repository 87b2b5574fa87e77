package web

import (
	"cmp"
	"net/http"

	"github.com/tierhost/tierhost/host-sdk/internal/base/jsonobject"
	"github.com/tierhost/tierhost/host-sdk/internal/release"
	"github.com/tierhost/tierhost/plugin"
)

func (a *Admin) listReleases(w http.ResponseWriter, _ *http.Request) error {
	list, err := release.List(a.Jobs.DB)
	if err != nil {
		return err
	}
	return writeJSON(w, http.StatusOK, map[string]any{"releases": list})
}

func (a *Admin) rollback(w http.ResponseWriter, r *http.Request) error {
	return a.withObject(w, r, []string{"to"}, func(body jsonobject.Object) error {
		to, err := body.Integer("to")
		if err != nil || to != nil && *to < 1 {
			return plugin.Errorf(plugin.CodeBadRequest, "to must be the number of a release")
		}
		active, err := release.Rollback(r.Context(), a.Jobs.DB, int(*cmp.Or(to, new(int64))))
		if err != nil {
			return err
		}
		return writeJSON(w, http.StatusOK, active)
	})
}
