package service

import (
	"cmp"
	"context"
	"io"

	"github.com/tierhost/tierhost/host-sdk/api"
	"github.com/tierhost/tierhost/host-sdk/internal/base/errcode"
	"github.com/tierhost/tierhost/host-sdk/internal/release"
	"github.com/tierhost/tierhost/host-sdk/internal/tier"
	"github.com/tierhost/tierhost/plugin"
)

const defaultKeptReleases = 10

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

// Hosts says which release each running host serves.
func (s *Service) Hosts() (api.HostList, error) {
	hosts, err := s.config.Releases.Hosts()
	return hosts, errcode.Add(err)
}

// MissingPackages says which parts of a release's packages an upload must include.
func (s *Service) MissingPackages(query api.PackageQuery) (api.MissingPackages, error) {
	missing, err := s.config.Releases.Missing(query)
	return missing, errcode.Add(err)
}

// UploadRelease reads a release, and makes it active if it runs on this host. It takes one upload at a time.
func (s *Service) UploadRelease(ctx context.Context, archive io.Reader) (api.Deployment, error) {
	if !s.uploading.TryLock() {
		return api.Deployment{}, plugin.Errorf(plugin.CodeConflict, "another release is being uploaded; deploy again after it")
	}
	defer s.uploading.Unlock()
	ctx, cancel := s.untilClosing(ctx)
	defer cancel()
	d, err := s.config.Releases.Receive(ctx, archive)
	return d, errcode.Add(err)
}

// PruneReleases removes old releases, and the packages that only they held.
func (s *Service) PruneReleases(ctx context.Context, request api.PruneRequest) (api.Pruned, error) {
	keep := valueOr(request.Keep, defaultKeptReleases)
	if keep < 1 {
		return api.Pruned{}, errcode.BadRequest("keep must be at least 1")
	}
	pruned, err := s.config.Releases.Prune(ctx, int(keep))
	return pruned, errcode.Add(err)
}

// GitLink describes the branch that the app follows.
func (s *Service) GitLink() (api.Link, error) {
	return s.config.Git.Show(s.config.Accounts.DoorURL(s.State().Settings))
}

// SetGitLink has the app's hosts follow a branch.
func (s *Service) SetGitLink(ctx context.Context, request api.LinkRequest) (api.Link, error) {
	if err := s.config.Git.Link(ctx, request); err != nil {
		return api.Link{}, err
	}
	return s.GitLink()
}

// RemoveGitLink stops following the branch.
func (s *Service) RemoveGitLink(ctx context.Context) error { return s.config.Git.Unlink(ctx) }

// GitPushed has a host look at the branch, if the token is the link's.
func (s *Service) GitPushed(ctx context.Context, token string) error {
	return s.config.Git.Pushed(ctx, token)
}

// BuildRelease makes a release from a branch, a tag or a commit of the linked repository.
func (s *Service) BuildRelease(ctx context.Context, request api.BuildRequest) (api.Deployment, error) {
	ctx, cancel := s.untilClosing(ctx)
	defer cancel()
	return s.config.Git.DeployRef(ctx, request.Ref)
}

// untilClosing returns a context that also ends when the host begins to shut down.
func (s *Service) untilClosing(parent context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(parent)
	go func() {
		select {
		case <-s.config.Closing:
			cancel(tier.ErrClosed)
		case <-ctx.Done():
		}
	}()
	return ctx, func() { cancel(nil) }
}

// releaseStatus is what the console follows. It fetches the list of releases when this changes.
func (s *Service) releaseStatus() (any, error) {
	hosts, hostsErr := s.Hosts()
	link, linkErr := s.GitLink()
	return struct {
		api.HostList
		Link api.Link `json:"link"`
	}{hosts, link}, cmp.Or(hostsErr, linkErr)
}
