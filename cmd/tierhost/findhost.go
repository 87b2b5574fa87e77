package main

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"syscall"
	"time"

	"github.com/hashicorp/go-hclog"

	hostsdk "github.com/tierhost/tierhost/host-sdk"
	"github.com/tierhost/tierhost/host-sdk/api"
	"github.com/tierhost/tierhost/host-sdk/client"
	"github.com/tierhost/tierhost/plugin"
)

// probeTimeout bounds a request that a healthy host answers at once.
const probeTimeout = 5 * time.Second

// withClient calls use with a client of the running host or, if there is none, of a guest in this process.
func (c *cli) withClient(ctx context.Context, use func(*client.Client) error) error {
	running, _, err := c.findHost(ctx)
	if err != nil {
		return err
	}
	if running != nil {
		return use(running.client())
	}
	return c.withGuest(ctx, func(guest *hostsdk.Host) error { return use(guest.Client()) })
}

// withGuest opens the app's data in this process while use runs.
func (c *cli) withGuest(ctx context.Context, use func(*hostsdk.Host) error) error {
	out := newBacklog()
	defer out.flush()
	options := c.options
	options.Guest = true
	// Errors are not logged, because the command returns them.
	options.Logger = c.logger(out, func(level hclog.Level) bool { return level == hclog.Warn })
	guest, err := hostsdk.Open(ctx, options)
	if err != nil {
		return err
	}
	err = use(guest)
	return errors.Join(err, guest.Close(ctx))
}

// findHost returns the host that serves the data directory, and its tiers. It returns nil if there is none, or if
// the command names another database or app.
func (c *cli) findHost(ctx context.Context) (*runningHost, api.TierList, error) {
	file, tiers, probeErr := c.probeDataDir(ctx)
	if file == nil || c.options.Release != "" && c.options.Release != file.Release {
		return nil, api.TierList{}, probeErr
	}
	wanted, err := hostsdk.Identify(c.options)
	otherDatabase := c.namesDatabase() && wanted.Database != file.Database
	otherApp := wanted.App != "" && file.App != "" && wanted.App != file.App
	if err != nil || otherDatabase || otherApp {
		return nil, api.TierList{}, err
	}
	return &file.runningHost, tiers, probeErr
}

// needHost is like findHost, but returns an error if there is no host.
func (c *cli) needHost(ctx context.Context) (*runningHost, api.TierList, error) {
	host, tiers, err := c.findHost(ctx)
	if err == nil && host == nil {
		err = plugin.Errorf(plugin.CodeUnavailable,
			"no host is running for this app; start one with `tierhost dev`, or name its --app or --data")
	}
	return host, tiers, err
}

func (c *cli) namesDatabase() bool {
	return c.options.Database != "" || os.Getenv("TIERHOST_DATABASE") != ""
}

// checkSameDatabase is for commands that open the data themselves. It returns an error if they would use another
// database than the running host does, without the user having asked for that.
func (c *cli) checkSameDatabase(ctx context.Context) error {
	file, _, _ := c.probeDataDir(ctx) // A host that does not answer still has its database.
	if file == nil || c.namesDatabase() {
		return nil
	}
	wanted, err := hostsdk.Identify(c.options)
	if err == nil && wanted.Database != file.Database {
		return usageError("the running host uses %s, and the settings name %s; say which with --database or TIERHOST_DATABASE",
			file.Database, wanted.Database)
	}
	return nil
}

// probeDataDir reads host.json and asks that host for its tiers. It returns nil if the file is absent or stale.
// For a host that exists but does not answer, it returns both the file and an error.
func (c *cli) probeDataDir(ctx context.Context) (*hostFile, api.TierList, error) {
	var none api.TierList
	options := c.options
	options.Release = "any" // Locate then needs no manifest, which the folder of `serve` does not have.
	located, err := options.Locate()
	if err != nil {
		return nil, none, err
	}
	file, err := readHostFile(located.DataDir)
	if errors.Is(err, fs.ErrNotExist) || err == nil && syscall.Kill(file.PID, 0) == syscall.ESRCH {
		return nil, none, nil
	}
	if err != nil {
		return nil, none, err
	}
	// A host that was killed leaves its file behind, and another process may have its pid or its port by now.
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	tiers, err := file.client().Tiers(ctx)
	if errors.Is(err, syscall.ECONNREFUSED) || err != nil && plugin.AsError(err).Code == plugin.CodeUnauthorized {
		return nil, none, nil
	}
	if c.options.ConfigFile != "" && err == nil {
		note("A host is running, and its own settings apply, not those of --config.\n")
	}
	return file, tiers, err
}
