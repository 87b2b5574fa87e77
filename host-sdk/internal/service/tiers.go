package service

import (
	"context"

	"github.com/tierhost/tierhost/host-sdk/api"
)

// Tiers describes the tiers that are installed or needed.
func (s *Service) Tiers() api.TierList {
	return api.TierList{Tiers: orEmpty(s.config.Tiers.Statuses())}
}

// ReloadTiers starts a new generation of each tier in use. It returns once each one serves or has failed.
func (s *Service) ReloadTiers(ctx context.Context) (api.TierList, error) {
	s.CurrentState() // The new generations must see settings that were just saved.
	if err := s.config.Tiers.Reload(ctx); err != nil {
		return api.TierList{}, err
	}
	return s.Tiers(), nil
}
