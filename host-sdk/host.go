// Package hostsdk embeds tierhost in a Go program: [Open] an app, mount
// [Host.Door] and [Host.Admin] or call [Host.Invoke], and [Host.Close].
//
// It keeps no global state, handles no signals, opens no port and never exits,
// so several hosts can share a process.
package hostsdk

import (
	"bufio"
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"io"
	"slices"
	"sync"
	"time"

	"github.com/tierhost/tierhost/host-sdk/internal/app"
	"github.com/tierhost/tierhost/host-sdk/internal/app/datadir"
	"github.com/tierhost/tierhost/host-sdk/internal/base/errcode"
	"github.com/tierhost/tierhost/host-sdk/internal/base/notify"
	"github.com/tierhost/tierhost/host-sdk/internal/broker"
	"github.com/tierhost/tierhost/host-sdk/internal/check"
	"github.com/tierhost/tierhost/host-sdk/internal/jobs"
	"github.com/tierhost/tierhost/host-sdk/internal/release"
	"github.com/tierhost/tierhost/host-sdk/internal/runner"
	"github.com/tierhost/tierhost/host-sdk/internal/service"
	"github.com/tierhost/tierhost/host-sdk/internal/service/metrics"
	"github.com/tierhost/tierhost/host-sdk/internal/stack"
	"github.com/tierhost/tierhost/host-sdk/internal/tier"
	"github.com/tierhost/tierhost/plugin"
	"github.com/tierhost/tierhost/records/database"
	"github.com/tierhost/tierhost/records/secrets"
)

// pollInterval spaces the checks of a database that only this host uses.
const pollInterval = 100 * time.Millisecond

// sharedPollInterval spaces the looks at a database that many hosts may share.
const sharedPollInterval = 250 * time.Millisecond

// An Error is a failure with one of the codes in package plugin. Find it with errors.As.
type Error = plugin.Error

// A Problem is a fault in a file that the user wrote.
type Problem = plugin.Problem

// A Host serves one app, and follows its files as they are edited. It is safe for concurrent use.
type Host struct {
	options   Options
	workspace *app.Workspace
	tiers     *tier.Registry
	runner    *runner.Runner
	jobs      *jobs.Engine
	metrics   *metrics.Metrics
	service   *service.Service
	identity  Identity
	warnedOf  *app.Manifest

	closing   context.Context
	stop      context.CancelFunc
	following sync.WaitGroup
	resources []io.Closer
	closeOnce sync.Once
	closeErr  error
}

// Open reads the app, opens its data and begins to start its tier. A mistake in
// the manifest or the settings is a bad_request error, and another host on the
// data directory a conflict. A tier or a program that does not work is no error
// here: calls fail until it is mended. The context bounds Open only.
func Open(ctx context.Context, options Options) (_ *Host, err error) {
	if options, err = options.Locate(); err != nil {
		return nil, err
	}
	if err := options.checkDebugger(); err != nil {
		return nil, err
	}
	options.Token = cmp.Or(options.Token, rand.Text())
	h := &Host{options: options, workspace: options.workspace(false), metrics: metrics.New()}
	if problems := startProblems(h.workspace.Last()); len(problems) > 0 {
		return nil, plugin.ProblemsError(plugin.CodeBadRequest, problems...)
	}
	defer func() {
		if err != nil {
			err = errors.Join(err, h.closeResources())
		}
	}()
	site, err := options.site(h.workspace.Last())
	if err != nil {
		return nil, err
	}
	h.identity = site.identity()
	db, err := h.openData(ctx, site)
	if err != nil {
		return nil, err
	}
	if h.tiers, err = options.registry(h.workspace); err != nil {
		return nil, err
	}
	h.resources = append(h.resources, h.tiers)
	h.workspace.Announce()
	follower := &release.Follower{Name: options.Release, DB: db, Workspace: h.workspace, Tiers: h.tiers, Log: options.Logger}
	if options.Release != "" {
		if err := follower.Start(ctx, options.Guest); err != nil {
			return nil, err
		}
	}
	if site.url != "" && site.key == "" && !options.Guest && len(h.workspace.Last().Manifest.Secrets) > 0 {
		return nil, errcode.Add(secrets.ErrNoKey)
	}
	if err := h.assemble(db, site.secrets(db)); err != nil {
		return nil, err
	}

	for _, warning := range check.StrayTiers(h.workspace, h.tiers) {
		options.Logger.Warn(warning.String())
	}
	h.closing, h.stop = context.WithCancel(context.Background())
	changes := &notify.Signal{}
	h.service = service.New(service.Config{
		DB: db, Workspace: h.workspace, Tiers: h.tiers, Jobs: h.jobs, Runner: h.runner, History: h.jobs.Recorder,
		Secrets: h.jobs.Masks.Secrets, Metrics: h.metrics, Now: h.jobs.Now,
		Changes: changes, Closing: h.closing.Done(), Guest: options.Guest,
	})
	h.follow(pollInterval, changes.Notify) // The engine does not announce its changes, so assume that there are some.
	dataInterval := pollInterval
	if db.Shared() {
		dataInterval = sharedPollInterval
	}
	if !options.Guest {
		h.following.Go(func() { h.tiers.Follow(h.closing) })
		h.follow(dataInterval, func() { h.jobs.Sweep(h.closing) })
		h.warnOfSecrets()
		h.follow(dataInterval, h.warnOfSecrets)
	}
	if !options.Guest && options.Release != "" {
		h.follow(dataInterval, func() { follower.Look(h.closing) })
	}
	h.following.Go(func() { h.workspace.Follow(h.closing) })
	h.following.Go(func() {
		for h.closing.Err() == nil {
			changed := h.workspace.Changes.Next()
			h.runner.Refresh()
			select {
			case <-changed:
			case <-h.closing.Done():
			}
		}
	})
	return h, nil
}

func (h *Host) assemble(db *database.DB, secrets *secrets.Store) (err error) {
	options, now := h.options, h.options.Now
	if now == nil {
		now = db.Now
	}
	parts := stack.Parts{
		DB: db, Workspace: h.workspace, Tiers: h.tiers, Secrets: secrets, Log: options.Logger, Now: now, Observe: h.observe, Added: addedCalls(options.Calls),
	}
	if d := options.Debugger; d != nil {
		parts.Debugger = &runner.Debugger{Address: d.Address, Input: bufio.NewReader(d.Input), Output: d.Output}
	}
	built, err := stack.New(parts)
	h.runner, h.jobs, h.resources = built.Runner, built.Jobs, append(h.resources, built.Jobs.Recorder)
	return err
}

// startProblems includes an entrypoint that is not there, which is the manifest's mistake.
func startProblems(state *app.State) []Problem {
	problems := slices.Concat(state.SettingsProblems, state.ManifestProblems)
	if err := state.Program.Err; len(problems) == 0 && err != nil && err.Problems[0].File == app.ManifestName {
		return err.Problems
	}
	return problems
}

func (h *Host) openData(ctx context.Context, site site) (*database.DB, error) {
	if err := datadir.Prepare(site.dataDir); err != nil {
		return nil, err
	}
	if !h.options.Guest {
		claim, err := datadir.Claim(site.dataDir)
		if err != nil {
			return nil, err
		}
		h.resources = append(h.resources, claim)
	}
	db, err := site.open(ctx, !h.options.Guest)
	if err == nil {
		h.resources = append(h.resources, db)
	}
	return db, err
}

func addedCalls(calls map[string]CallFunc) map[string]broker.AddedCall {
	added := map[string]broker.AddedCall{}
	for name, call := range calls {
		added[name] = func(ctx context.Context, by broker.Authority, args []byte) (any, error) {
			return call(ctx, Call{RunID: by.RunID, Op: by.Op, Member: by.Member, Args: args})
		}
	}
	return added
}

// warnOfSecrets lists those that are not set, once for each manifest.
func (h *Host) warnOfSecrets() {
	manifest := h.workspace.Last().Manifest
	if manifest == h.warnedOf {
		return
	}
	if names, err := h.jobs.Masks.Secrets.Names(); err == nil {
		h.warnedOf = manifest
		for _, unset := range manifest.UnsetSecrets(names) {
			h.options.Logger.Warn(unset.String())
		}
	}
}

// follow repeats look until the host closes.
func (h *Host) follow(interval time.Duration, look func()) {
	h.following.Go(func() {
		for h.closing.Err() == nil {
			look()
			select {
			case <-h.closing.Done():
			case <-time.After(interval):
			}
		}
	})
}

// Wait returns nil once the app's tier takes calls, or why it cannot. Calls
// made earlier wait by themselves.
func (h *Host) Wait(ctx context.Context) error { return h.tiers.AwaitStart(ctx) }

// Identity says which data the host serves.
func (h *Host) Identity() Identity { return h.identity }

// Token opens the admin handler.
func (h *Host) Token() string { return h.options.Token }

// Addresses gives listen and admin_listen from the settings, for a program that follows them.
func (h *Host) Addresses() (door, admin string) {
	settings := h.workspace.Last().Settings.Host
	return settings.Listen, settings.AdminListen
}

// Close refuses new calls, lets running ones finish until ctx ends (background
// runs, for 5 seconds at most), and then stops the tiers.
// It leaves no process or scratch folder. Later calls of Close do nothing.
func (h *Host) Close(ctx context.Context) error {
	h.closeOnce.Do(func() {
		h.stop()
		closed, done := context.WithCancel(context.Background())
		defer done()
		go h.severIfSilent(closed)
		var draining sync.WaitGroup
		draining.Go(func() { h.jobs.Drain(ctx) })
		h.runner.Drain(ctx)
		draining.Wait()
		h.following.Wait()
		h.closeErr = h.closeResources()
	})
	return h.closeErr
}

// severIfSilent keeps a database that does not answer from holding up Close.
func (h *Host) severIfSilent(closed context.Context) {
	for h.jobs.DB.Shared() && closed.Err() == nil {
		if h.jobs.DB.Ping(closed) != nil && closed.Err() == nil {
			h.jobs.DB.Sever()
			return
		}
		time.Sleep(sharedPollInterval)
	}
}

func (h *Host) closeResources() (err error) {
	for _, resource := range slices.Backward(h.resources) {
		err = errors.Join(err, resource.Close())
	}
	return err
}
