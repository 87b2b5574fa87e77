package admin

import (
	"github.com/tierhost/tierhost/host-sdk/api"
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

func (a *admin) listApps(*request) (any, error) {
	return api.AppList{Apps: []api.AppSummary{a.service.Summary()}}, nil
}
