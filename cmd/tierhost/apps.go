package main

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	hostsdk "github.com/tierhost/tierhost/host-sdk"
	"github.com/tierhost/tierhost/host-sdk/api"
	"github.com/tierhost/tierhost/plugin"
)

func (c *cli) appsCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "apps",
		Short:   "List the running host's apps, and whether each is open, closed or failed",
		Example: "  tierhost apps",
		Args:    cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			host, apps, err := c.findWholeHost(command.Context())
			if err == nil && host == nil {
				return errNoHost
			}
			if err == nil && host.GroupURL != "" {
				host.AdminURL = host.GroupURL
				apps, err = listApps(command.Context(), host.client())
			}
			return show(c, apps, err, printApps)
		},
	}
}

func printApps(list api.AppList) {
	rows := [][]string{{"APP", "STATE"}}
	for _, app := range list.Apps {
		rows = append(rows, []string{app.Name, app.State})
	}
	printTable(rows)
	for _, app := range list.Apps {
		if app.Problem != "" {
			say("\n%s:\n%s", app.Name, indent("  ", app.Problem))
		}
	}
}

// appFlagIsName reports whether --app names an app, and not a folder.
func (c *cli) appFlagIsName() bool {
	_, err := os.Stat(c.options.AppDir)
	return c.options.AppDir != "" && err != nil && !strings.Contains(c.options.AppDir, "/")
}

// withoutAppName returns the options for finding this machine's host.
func (c *cli) withoutAppName() hostsdk.Options {
	options := c.options
	if c.appFlagIsName() {
		options.AppDir = ""
	}
	return options
}

// appName returns the app that the command is for, or "". isExplicit is false if it comes from a manifest.
func (c *cli) appName() (name string, isExplicit bool) {
	switch {
	case c.options.Release != "":
		return c.options.Release, true
	case c.appFlagIsName():
		return c.options.AppDir, true
	}
	name, err := hostsdk.AppName(c.options)
	if located, locateErr := c.options.Locate(); name == "" && locateErr == nil {
		name = filepath.Base(located.AppDir)
	} else if err != nil && c.options.AppDir != "" {
		name = filepath.Base(c.options.AppDir) // It is the folder with a released app's settings.
	}
	return name, false
}

// selectApp returns the addresses of the app that the command is for.
func (c *cli) selectApp(ctx context.Context, host *runningHost, list api.AppList) (*runningHost, error) {
	name, isExplicit := c.appName()
	var names []string
	for _, app := range list.Apps {
		names = append(names, app.Name)
	}
	isListed := slices.Contains(names, hostsdk.Label(name))
	switch {
	case !list.IsGroup && (!isExplicit || isListed || len(names) == 0 && !c.appFlagIsName()):
		return host, nil
	case isListed:
	case name == "" && len(names) == 1:
		name = names[0]
	case name == "":
		return nil, usageError("the host has %d apps; name one with --app, or run this in its folder. `tierhost apps` lists them", len(names))
	case c.addsApp && list.IsGroup:
		if err := host.client().AddApp(ctx, api.AddAppRequest{Name: name}); err != nil {
			return nil, err
		}
	default:
		return nil, plugin.Errorf(plugin.CodeNotFound, "the host has no app named %.70q; `tierhost apps` lists those that it has", name)
	}
	return host.app(name), nil
}
