package service

import (
	"fmt"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/tierhost/tierhost/host-sdk/internal/base/errcode"
	"github.com/tierhost/tierhost/host-sdk/internal/tier"
	"github.com/tierhost/tierhost/plugin"
	"github.com/tierhost/tierhost/records/database"
)

// Ready returns nil if the app can take calls. The error has little detail, because anyone may ask.
func (s *Service) Ready() error {
	select {
	case <-s.config.Closing:
		return tier.ErrClosed
	default:
	}
	if s.config.DB.Outage() != nil {
		return errcode.Add(fmt.Errorf("%w; the host's log says why", database.ErrUnavailable))
	}
	for _, status := range s.config.Tiers.AppStatuses() {
		if status.State != tier.StateReady {
			return plugin.Errorf(plugin.CodeUnavailable,
				"the app's tier is in the state %q; see `tierhost tiers list`", status.State)
		}
	}
	return s.State().CheckRelease()
}

// Metrics returns a source of the host's Prometheus metrics.
func (s *Service) Metrics() prometheus.Gatherer {
	return s.config.Metrics.Gatherer(s.config.Engine, s.config.Tiers)
}
