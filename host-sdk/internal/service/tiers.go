package service

import (
	"context"

	"github.com/tierhost/tierhost/host-sdk/api"
)

// Tiers describes the tiers that are installed or needed.
func (s *Service) Tiers() api.TierList {
	tiers := []api.Tier{}
	for _, status := range s.config.Tiers.Statuses() {
		tiers = append(tiers, api.Tier(status))
	}
	return api.TierList{Tiers: tiers}
}

// ReloadTiers starts a new generation of each tier in use. It returns once each one serves or has failed.
func (s *Service) ReloadTiers(ctx context.Context) (api.TierList, error) {
	s.CurrentState() // The new generations must see settings that were just saved.
	if err := s.config.Tiers.Reload(ctx); err != nil {
		return api.TierList{}, err
	}
	return s.Tiers(), nil
}
