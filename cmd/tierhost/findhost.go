package main

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"syscall"
	"time"

	"golang.org/x/term"

	"github.com/hashicorp/go-hclog"

	hostsdk "github.com/tierhost/tierhost/host-sdk"
	"github.com/tierhost/tierhost/host-sdk/api"
	"github.com/tierhost/tierhost/host-sdk/client"
	"github.com/tierhost/tierhost/plugin"
)

// probeTimeout bounds a request that a healthy host answers at once.
const probeTimeout = 5 * time.Second

var errNoHost = plugin.Errorf(plugin.CodeUnavailable,
	"no host is running for this app; start one with `tierhost dev`, or name its --app, --data or --url")

// withClient calls use with a client of the running host or, if there is none, of a guest in this process.
func (c *cli) withClient(ctx context.Context, use func(*client.Client) error) error {
	running, err := c.findHost(ctx)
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
	out := newBacklog(false)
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

// findHost returns the app on the host that --url names, or else on the one that serves the data directory. It returns
// nil if there is none, or if the command names another database or app.
func (c *cli) findHost(ctx context.Context) (*runningHost, error) {
	host, apps, err := c.findWholeHost(ctx)
	if host == nil || err != nil {
		return nil, err
	}
	if host, err = c.selectApp(ctx, host, apps); err == nil && host.isRemote() && term.IsTerminal(int(os.Stderr.Fd())) {
		c.noteText("On %s\n", describeRemote(host, apps))
	}
	return host, err
}

// findWholeHost is like findHost, but leaves a choice among the host's apps to its caller.
func (c *cli) findWholeHost(ctx context.Context) (*runningHost, api.AppList, error) {
	if c.remote.isSet() {
		return c.findRemoteHost(ctx)
	}
	file, apps, probeErr := c.probeDataDir(ctx)
	if file == nil || c.options.Release != "" && !apps.IsGroup && hostsdk.Label(c.options.Release) != hostsdk.Label(file.Release) {
		return nil, apps, probeErr
	}
	wanted, err := hostsdk.Identify(c.withoutAppName())
	otherDatabase := c.namesDatabase() && wanted.Database != file.Database
	otherApp := wanted.App != "" && file.App != "" && wanted.App != file.App
	if err != nil || otherDatabase || otherApp {
		return nil, apps, err
	}
	return &file.runningHost, apps, probeErr
}

// needHost is like findHost, but returns an error if there is no host.
func (c *cli) needHost(ctx context.Context) (*runningHost, error) {
	host, err := c.findHost(ctx)
	if err == nil && host == nil {
		err = errNoHost
	}
	return host, err
}

func (c *cli) namesDatabase() bool {
	return c.options.Database != "" || os.Getenv("TIERHOST_DATABASE") != ""
}

// checkSameDatabase is for commands that open the data themselves. It returns an error if they would use another
// database than the running host does, without the user having asked for that.
func (c *cli) checkSameDatabase(ctx context.Context) error {
	file, apps, _ := c.probeDataDir(ctx) // A host that does not answer still has its database.
	if file == nil || c.namesDatabase() || apps.IsGroup {
		return nil
	}
	wanted, err := hostsdk.Identify(c.options)
	if err == nil && wanted.Database != file.Database {
		return usageError("the running host uses %s, and the settings name %s; say which with --database or TIERHOST_DATABASE",
			file.Database, wanted.Database)
	}
	return nil
}

// probeDataDir reads host.json and asks that host for its apps. It returns nil if the file is absent or stale.
// For a host that exists but does not answer, it returns both the file and an error.
func (c *cli) probeDataDir(ctx context.Context) (file *hostFile, apps api.AppList, err error) {
	options := c.withoutAppName()
	options.Release = "any" // Locate then needs no manifest, which the folder of `serve` does not have.
	located, err := options.Locate()
	if err != nil {
		return nil, apps, err
	}
	file, err = readHostFile(located.EnvDataDir())
	if errors.Is(err, fs.ErrNotExist) || err == nil && syscall.Kill(file.PID, 0) == syscall.ESRCH {
		return nil, apps, nil
	}
	if err != nil {
		return nil, apps, err
	}
	// A host that was killed leaves its file behind, and another process may have its pid or its port by now.
	probed := file.runningHost
	probed.AdminURL = cmp.Or(file.GroupURL, file.AdminURL) // That opens no app, which can take long.
	apps, err = listApps(ctx, probed.client())
	if errors.Is(err, syscall.ECONNREFUSED) || err != nil && plugin.AsError(err).Code == plugin.CodeUnauthorized {
		return nil, api.AppList{}, nil
	}
	if file.GroupURL != "" {
		apps = api.AppList{} // The file is of one app.
	}
	if c.options.ConfigFile != "" && err == nil {
		note("A host is running, and its own settings apply, not those of --config.\n")
	}
	return file, apps, err
}

// listApps returns an empty list for a host that is too old to have one.
func listApps(ctx context.Context, admin *client.Client) (api.AppList, error) {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	apps, err := admin.Apps(ctx)
	if err != nil && plugin.AsError(err).Code == plugin.CodeNotFound {
		_, err = admin.Index(ctx)
	}
	return apps, err
}
