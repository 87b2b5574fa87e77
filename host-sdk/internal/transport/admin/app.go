package admin

import (
	"github.com/tierhost/tierhost/host-sdk/api"
	"github.com/tierhost/tierhost/host-sdk/internal/service"
)

func (a *admin) health(*request) (any, error) { return api.Health{Status: "ok"}, nil }

func (a *admin) ready(*request) (any, error) { return api.Health{Status: "ready"}, a.service.Ready() }

func (a *admin) serveMetrics(r *request) error {
	a.metrics.ServeHTTP(r.w, r.Request)
	return nil
}

func (a *admin) showApp(*request) (any, error) { return a.service.App() }

func (a *admin) listTiers(*request) (any, error) { return a.service.Tiers(), nil }

func (a *admin) reloadTiers(r *request) (any, error) { return a.service.ReloadTiers(r.Context()) }

func (a *admin) listReleases(*request) (any, error) { return a.service.Releases() }

func (a *admin) rollback(r *request) (any, error) {
	var body api.RollbackRequest
	if err := a.decode(r, integerField("to", &body.To).withError(service.ErrBadReleaseNumber)); err != nil {
		return nil, err
	}
	return a.service.Rollback(r.Context(), body)
}
