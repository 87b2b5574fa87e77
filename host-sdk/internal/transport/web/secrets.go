package web

import (
	"net/http"

	"github.com/tierhost/tierhost/host-sdk/internal/base/jsonobject"
	"github.com/tierhost/tierhost/plugin"
)

func (a *Admin) listSecrets(w http.ResponseWriter, _ *http.Request) error {
	names, err := a.Jobs.Masks.Secrets.Names()
	if err != nil {
		return err
	}
	return writeJSON(w, http.StatusOK, map[string]any{"secrets": names})
}

func (a *Admin) setSecret(w http.ResponseWriter, r *http.Request) error {
	return a.withObject(w, r, []string{"value"}, func(body jsonobject.Object) error {
		value, err := body.String("value")
		if err != nil {
			return plugin.Errorf(plugin.CodeBadRequest, "value must be a string") // The usual message would repeat it.
		}
		return writeDone(w, a.Jobs.Masks.Secrets.Set(r.Context(), r.PathValue("name"), value))
	})
}

func (a *Admin) deleteSecret(w http.ResponseWriter, r *http.Request) error {
	return writeDone(w, a.Jobs.Masks.Secrets.Delete(r.Context(), r.PathValue("name")))
}
