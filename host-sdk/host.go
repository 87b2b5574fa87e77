// Package hostsdk embeds tierhost in a Go program: [Open] an app, mount
// [Host.Door] and [Host.Admin] or call [Host.Invoke], and [Host.Close].
//
// To serve several apps that come and go, use [OpenGroup].
//
// It handles no signals, never exits, and opens no port except in [Host.Listen].
// Several hosts can share a process.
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

	"github.com/tierhost/tierhost/host-sdk/internal/app"
	"github.com/tierhost/tierhost/host-sdk/internal/base/errcode"
	"github.com/tierhost/tierhost/host-sdk/internal/check"
	"github.com/tierhost/tierhost/host-sdk/internal/optest"
	"github.com/tierhost/tierhost/host-sdk/internal/run"
	"github.com/tierhost/tierhost/host-sdk/internal/run/executor"
	"github.com/tierhost/tierhost/host-sdk/internal/server"
	"github.com/tierhost/tierhost/host-sdk/internal/service"
	"github.com/tierhost/tierhost/host-sdk/internal/tier"
	"github.com/tierhost/tierhost/plugin"
	"github.com/tierhost/tierhost/records/secrets"
)

// An Error is a failure with one of the codes in package plugin. Find it with errors.As.
type Error = plugin.Error

// A Problem is a fault in a file that the user wrote.
type Problem = plugin.Problem

// A Host serves one app, and follows its files as they are edited. It is safe for concurrent use.
type Host struct {
	options   Options
	workspace *app.Workspace
	identity  Identity
	service   *service.Service

	// Each of these is nil until Open has acquired it.
	dataLock io.Closer
	tiers    *tier.Registry
	server   *server.Server
	app      *server.App
	// sharesServer says that the server is a group's.
	sharesServer bool
	// handlers holds this host's handler for each of its group's.
	handlers sync.Map

	closeOnce sync.Once
	closeErr  error
}

// Open reads the app, opens its data and begins to start its tier. A mistake in
// the manifest or the settings is a bad_request error, and another host on the
// data directory a conflict. A tier or a program that does not work is no error
// here: calls fail until it is fixed. The context bounds Open only.
func Open(ctx context.Context, options Options) (_ *Host, err error) {
	if options, err = options.Locate(); err != nil {
		return nil, err
	}
	if err := options.checkDebugger(); err != nil {
		return nil, err
	}
	options.Token = cmp.Or(options.Token, rand.Text())
	h, err := newHost(options)
	if err != nil {
		return nil, err
	}
	storage, err := options.storage(h.workspace.Last())
	switch {
	case err != nil:
	case options.Guest:
		err = storage.prepareDir()
	default:
		h.dataLock, err = storage.claimDir()
	}
	if err == nil {
		err = h.open(ctx, storage)
	}
	if err != nil {
		return nil, errors.Join(err, h.Close(ctx))
	}
	return h, nil
}

// newHost reads the app, and acquires nothing.
func newHost(options Options) (*Host, error) {
	h := &Host{options: options, workspace: options.workspace(false)}
	if problems := startProblems(h.workspace.Last()); len(problems) > 0 {
		return nil, plugin.ProblemsError(plugin.CodeBadRequest, problems...)
	}
	return h, nil
}

// open starts a server of the host's own, unless it has been given one. If it fails, the caller closes the host.
func (h *Host) open(ctx context.Context, storage storage) (err error) {
	options := h.options
	h.identity = storage.identity()
	if h.server == nil {
		db, err := storage.open(ctx)
		if err != nil {
			return err
		}
		if h.server, err = server.New(ctx, server.Config{DB: db, Log: options.Logger, Guest: options.Guest}); err != nil {
			return err
		}
	}
	if h.tiers, err = options.registry(h.workspace); err != nil {
		return err
	}
	h.workspace.Announce()
	if h.app, err = h.server.OpenApp(ctx, h.appConfig(storage)); err != nil {
		return err
	}
	if storage.url != "" && storage.key == "" && !options.Guest && h.workspace.Last().Manifest.NeedsKey() {
		return errcode.Add(secrets.ErrNoKey)
	}
	if !options.Guest && storage.url != "" && storage.key != "" {
		// Another host may have stored them under another key.
		if err := h.app.Engine.Secrets.CheckKey(); err != nil {
			options.Logger.Error("calls that need a secret will fail on this host: " + err.Error())
		}
	}
	for _, warning := range check.StrayTiers(h.workspace, h.tiers) {
		options.Logger.Warn(warning.String())
	}
	h.service = h.app.Service
	h.app.Start()
	return nil
}

func (h *Host) appConfig(storage storage) server.AppConfig {
	options := h.options
	config := server.AppConfig{
		Name: storage.databaseKey(), Workspace: h.workspace, Tiers: h.tiers, Log: options.Logger, Release: options.Release,
		SecretKey: storage.key, SecretKeyFile: storage.keyFile(), Now: options.Now, EmbedderCalls: options.embedderCalls(),
		CaseOf: optest.CaseOf, AwaitRelease: options.AwaitRelease, Build: h.buildCommit,
	}
	if options.OnRun != nil {
		config.OnResult = func(result run.Result) { options.OnRun(publicRun(result)) }
	}
	if d := options.Debugger; d != nil {
		config.Debugger = &executor.Debugger{Address: d.Address, Input: bufio.NewReader(d.Input), Output: d.Output}
	}
	return config
}

// startProblems returns the mistakes that keep a host from starting. A missing entrypoint counts as one in the manifest.
func startProblems(state *app.State) []Problem {
	problems := slices.Concat(state.SettingsProblems, state.ManifestProblems)
	if err := state.Program.Err; len(problems) == 0 && err != nil && err.Problems[0].File == app.ManifestName {
		return err.Problems
	}
	return problems
}

// Wait returns nil once the app's tiers take calls, or why one cannot. Calls
// made earlier wait by themselves.
func (h *Host) Wait(ctx context.Context) error { return h.tiers.AwaitStart(ctx) }

// Identity says which data the host serves.
func (h *Host) Identity() Identity { return h.identity }

// Token returns the token that the admin handler requires.
func (h *Host) Token() string { return h.options.Token }

// Addresses returns listen and admin_listen from the settings, for a program that follows them.
func (h *Host) Addresses() (door, admin string) {
	settings := h.workspace.Last().Settings.Host
	return settings.Listen, settings.AdminListen
}

// Close refuses new calls, lets running ones finish until ctx ends (background runs, for 5 seconds
// at most), and then closes the host's listeners and stops the tiers.
// It leaves no process or scratch folder. Later calls of Close do nothing.
func (h *Host) Close(ctx context.Context) error {
	h.closeOnce.Do(func() {
		if h.sharesServer && h.app != nil {
			h.app.Close(ctx)
		} else if !h.sharesServer && h.server != nil {
			h.closeErr = h.server.Close(ctx)
		}
		if h.tiers != nil {
			h.closeErr = errors.Join(h.closeErr, h.tiers.Close())
		}
		if h.dataLock != nil {
			h.closeErr = errors.Join(h.closeErr, h.dataLock.Close())
		}
	})
	return h.closeErr
}
