package service

import (
	"context"

	"github.com/tierhost/tierhost/host-sdk/api"
	"github.com/tierhost/tierhost/host-sdk/internal/base/errcode"
	"github.com/tierhost/tierhost/host-sdk/internal/service/events"
)

// Events calls send with each batch of events that follows the one with the id after. If it cannot continue from
// that id, it begins with a snapshot. An empty batch is a heartbeat.
//
// It returns when ctx ends, the host shuts down, or send fails.
func (s *Service) Events(ctx context.Context, after string, send func([]api.Event) error) error {
	return errcode.Add(s.events.Stream(ctx, s.config.Closing, after, send))
}

// eventTopics lists the events that carry a whole value, and where each value comes from.
func (s *Service) eventTopics() events.Topics {
	return events.Topics{
		"app":         func() (any, error) { return s.App() },
		"tiers":       func() (any, error) { return s.Tiers().Tiers, nil },
		"calls":       func() (any, error) { return s.config.Metrics.Samples(), nil },
		"approvals":   func() (any, error) { return s.config.History.ApprovalIDs(s.config.Now()) },
		"questions":   s.questionIDs,
		"attention":   func() (any, error) { return s.attention() },
		"connections": func() (any, error) { return s.Connections() },
		"releases":    func() (any, error) { return s.releaseStatus() },
		"secrets":     func() (any, error) { return s.config.Secrets.Names() },
	}
}
