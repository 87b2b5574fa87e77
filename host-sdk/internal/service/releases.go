package service

import (
	"context"

	"github.com/tierhost/tierhost/host-sdk/api"
	"github.com/tierhost/tierhost/host-sdk/internal/base/errcode"
	"github.com/tierhost/tierhost/host-sdk/internal/release"
)

// ErrBadReleaseNumber refuses a rollback to something that cannot be a release's number.
var ErrBadReleaseNumber = errcode.BadRequest("to must be the number of a release")

// Releases returns the latest releases, newest first.
func (s *Service) Releases() (api.ReleaseList, error) {
	releases, err := release.List(s.config.DB)
	return api.ReleaseList{Releases: releases}, errcode.Add(err)
}

// Rollback makes another release active, and returns it.
func (s *Service) Rollback(ctx context.Context, request api.RollbackRequest) (api.Release, error) {
	if request.To != nil && *request.To < 1 {
		return api.Release{}, ErrBadReleaseNumber
	}
	active, err := release.Rollback(ctx, s.config.DB, int(valueOr(request.To, 0)))
	return active, errcode.Add(err)
}
