package gitsync

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/subtle"
	"net/netip"
	"net/url"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/tierhost/tierhost/host-sdk/api"
	"github.com/tierhost/tierhost/host-sdk/internal/base/errcode"
	"github.com/tierhost/tierhost/plugin"
	"github.com/tierhost/tierhost/records/database"
	"github.com/tierhost/tierhost/records/releases"
)

// HookPath and a link's token make the door's path for the push webhook.
const HookPath = "/_tierhost/git/"

const (
	defaultBranch = "main"
	defaultSecret = "GIT_TOKEN"
)

var (
	errNotLinked = plugin.Errorf(plugin.CodeNotFound, "the app follows no repository; name one with `tierhost link --repo URL`")
	// refName leaves out what git would take for an option, a pattern or a range.
	refName = regexp.MustCompile(`^[^\p{C}\s:*?\[\\^~-][^\p{C}\s:*?\[\\^~]{0,250}$`)
)

func checkRef(ref string) error {
	if !refName.MatchString(ref) || strings.Contains(ref, "..") || strings.Contains(ref, "@{") {
		return errcode.BadRequest("%.70q is not the name of a branch, a tag or a commit", ref)
	}
	return nil
}

// checkRepo never quotes the URL, which may hold a password.
func checkRepo(text string) error {
	repo, err := url.Parse(text)
	switch {
	case err != nil || len(text) > 2000 || repo.Host == "" || !slices.Contains([]string{"https", "http", "git"}, repo.Scheme):
		return errcode.BadRequest("the repository must be an https://, http:// or git:// URL; SSH and local paths are not supported")
	case repo.User != nil || repo.RawQuery != "" || repo.Fragment != "":
		return errcode.BadRequest("leave credentials and queries out of the repository's URL; "+
			"put a token, or USER:TOKEN, in a secret with `tierhost secrets set %s`", defaultSecret)
	}
	return nil
}

// mirror returns the link's mirror, with its credentials.
func (s *Syncer) mirror(link releases.Link) (*mirror, error) {
	name := cmp.Or(link.Secret, defaultSecret)
	names, err := s.Secrets.Names()
	credentials := ""
	if err == nil && (link.Secret != "" || slices.Contains(names, name)) {
		credentials, err = s.Secrets.Get(name)
	}
	if err != nil {
		return nil, errcode.Add(err)
	}
	repo, _ := url.Parse(link.Repo) // It was checked when it was stored.
	address, _ := netip.ParseAddr(repo.Hostname())
	if credentials != "" && repo.Scheme == "http" && !address.IsLoopback() && repo.Hostname() != "localhost" {
		return nil, errcode.BadRequest("the secret %s is not sent over plain http; link the repository's https:// URL", name)
	}
	return newMirror(s.Workspace.DataDir, link.Repo, strings.TrimSpace(credentials)), nil
}

func (s *Syncer) update(ctx context.Context, change func(*releases.Link) error) error {
	return errcode.Add(s.DB.Write(ctx, func(tx database.Tx) error { return releases.UpdateLink(tx, change) }))
}

// Link has the app follow a branch. A repository that cannot be reached is no error, but the link's problem.
func (s *Syncer) Link(ctx context.Context, request api.LinkRequest) error {
	link := releases.Link{
		Repo: strings.TrimSpace(request.Repo), Branch: cmp.Or(request.Branch, defaultBranch),
		Dir: filepath.Clean(request.Dir), Secret: request.Secret,
	}
	if err := cmp.Or(checkRepo(link.Repo), checkRef(link.Branch)); err != nil {
		return err
	}
	if !filepath.IsLocal(link.Dir) {
		return errcode.BadRequest("%.70q is not a folder within the repository", request.Dir)
	}
	m, err := s.mirror(link)
	if err == nil {
		_, err = m.tip(ctx, link.Branch)
	} else if plugin.AsError(err).Code != plugin.CodeNotFound { // A secret can be set afterwards.
		return err
	}
	if err != nil {
		link.Problem = s.describe(err)
	}
	return s.update(ctx, func(stored *releases.Link) error {
		link.HookToken = cmp.Or(stored.HookToken, strings.ToLower(rand.Text()))
		if stored.Repo == link.Repo && stored.Branch == link.Branch && stored.Dir == link.Dir {
			link.Deployed = stored.Deployed // Otherwise linking again would undo a rollback.
		}
		*stored = link // A build that is under way loses its lease.
		return nil
	})
}

// Unlink stops following the branch. The releases stay.
func (s *Syncer) Unlink(ctx context.Context) error {
	return s.update(ctx, func(link *releases.Link) error {
		if link.Repo == "" {
			return errNotLinked
		}
		*link = releases.Link{}
		return nil
	})
}

// Show describes the link, for a door at a URL.
func (s *Syncer) Show(doorURL string) (api.Link, error) {
	link, err := releases.GetLink(s.DB.Direct())
	if err != nil || link.Repo == "" {
		return api.Link{}, errcode.Add(err)
	}
	view := api.Link{
		LinkRequest: api.LinkRequest{Repo: link.Repo, Branch: link.Branch, Dir: link.Dir, Secret: link.Secret},
		WebhookURL:  doorURL + HookPath + link.HookToken,
		Commit:      link.Deployed, Problem: link.Problem, IsBusy: link.HeldUntil > s.DB.Now().UnixMilli(),
	}
	if link.CheckedAt > 0 {
		view.CheckedAt = time.UnixMilli(link.CheckedAt).UTC()
	}
	return view, nil
}

// Pushed answers the webhook. It only prompts a look at the branch, so what the sender says does not matter.
func (s *Syncer) Pushed(ctx context.Context, token string) error {
	link, err := releases.GetLink(s.DB.Direct())
	switch {
	case err != nil:
		return errcode.Add(err)
	case link.Repo == "" || subtle.ConstantTimeCompare([]byte(token), []byte(link.HookToken)) != 1:
		return plugin.Errorf(plugin.CodeNotFound, "there is no such webhook; `tierhost status` shows its URL")
	}
	return s.update(ctx, func(link *releases.Link) error {
		link.IsPushed = link.Repo != ""
		return nil
	})
}
