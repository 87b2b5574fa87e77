package admin

import (
	"encoding/json"

	"github.com/tierhost/tierhost/host-sdk/api"
	"github.com/tierhost/tierhost/host-sdk/internal/base/errcode"
	"github.com/tierhost/tierhost/host-sdk/internal/service"
	"github.com/tierhost/tierhost/host-sdk/internal/transport/httpx"
)

func (a *admin) listReleases(*request) (any, error) { return a.service.Releases() }

func (a *admin) rollback(r *request) (any, error) {
	var body api.RollbackRequest
	if err := a.decode(r, integerField("to", &body.To).withError(service.ErrBadReleaseNumber)); err != nil {
		return nil, err
	}
	return a.service.Rollback(r.Context(), body)
}

func (a *admin) uploadRelease(r *request) (any, error) {
	return a.service.UploadRelease(r.Context(), httpx.StreamReader(r.w, r.Request))
}

func (a *admin) missingPackages(r *request) (any, error) {
	var body api.PackageQuery
	var chunks json.RawMessage
	if err := a.decode(r, stringField("set", &body.Set), valueField("chunks", &chunks)); err != nil {
		return nil, err
	}
	if chunks != nil && json.Unmarshal(chunks, &body.Chunks) != nil {
		return nil, errcode.BadRequest("chunks must be a list of strings")
	}
	return a.service.MissingPackages(body)
}

func (a *admin) buildRelease(r *request) (any, error) {
	var body api.BuildRequest
	if err := a.decode(r, stringField("ref", &body.Ref)); err != nil {
		return nil, err
	}
	return a.service.BuildRelease(r.Context(), body)
}

func (a *admin) pruneReleases(r *request) (any, error) {
	var body api.PruneRequest
	if err := a.decode(r, integerField("keep", &body.Keep)); err != nil {
		return nil, err
	}
	return a.service.PruneReleases(r.Context(), body)
}

func (a *admin) listHosts(*request) (any, error) { return a.service.Hosts() }

func (a *admin) showLink(*request) (any, error) { return a.service.GitLink() }

func (a *admin) setLink(r *request) (any, error) {
	var body api.LinkRequest
	err := a.decode(r, stringField("repo", &body.Repo), stringField("branch", &body.Branch),
		stringField("dir", &body.Dir), stringField("secret", &body.Secret))
	if err != nil {
		return nil, err
	}
	return a.service.SetGitLink(r.Context(), body)
}

func (a *admin) removeLink(r *request) (any, error) {
	return empty, a.service.RemoveGitLink(r.Context())
}
