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
	has := func(name string) bool {
		_, err := os.Stat(filepath.Join(c.options.AppDir, name))
		return err == nil
	}
	isWord := c.options.AppDir != "" && !strings.Contains(c.options.AppDir, "/") && strings.Trim(c.options.AppDir, ".") != ""
	return isWord && !has("terminus.json") && !has(".tierhost") && (c.options.DataDir == "" || !has(""))
}

// withoutAppName returns the options for finding this machine's host.
func (c *cli) withoutAppName() hostsdk.Options {
	options := c.options
	if c.appFlagIsName() {
		options.AppDir = ""
	}
	return options
}

// appName returns the app that the command is for, or "". isCertain is false if that is only the name of a folder.
func (c *cli) appName() (name string, isCertain bool) {
	switch {
	case c.options.Release != "":
		return c.options.Release, true
	case c.appFlagIsName():
		return c.options.AppDir, true
	}
	if name, _ := hostsdk.AppName(c.options); name != "" { // Outside an app there is none.
		return name, c.remote.isSet() // The local host is the folder's own, whatever the manifest says by now.
	}
	if located, err := c.options.Locate(); err == nil {
		return filepath.Base(located.AppDir), false
	}
	if c.options.AppDir != "" {
		return filepath.Base(c.options.AppDir), false // It is the folder with a released app's settings.
	}
	return "", false
}

// selectApp returns the addresses of the app that the command is for.
func (c *cli) selectApp(ctx context.Context, host *runningHost, list api.AppList) (*runningHost, error) {
	name, isCertain := c.appName()
	var names []string
	for _, app := range list.Apps {
		names = append(names, app.Name)
	}
	isListed := slices.Contains(names, hostsdk.Label(name))
	switch {
	case !list.IsGroup && (!isCertain || isListed || len(names) == 0 && !c.appFlagIsName()):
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
		c.noteText("The host had no app named %q, and has added it.\n", name)
	case !list.IsGroup && len(names) == 1:
		return nil, plugin.Errorf(plugin.CodeNotFound, "the host serves %q, and not %.70q; if you mean that app, add --app %[1]s", names[0], name)
	default:
		return nil, plugin.Errorf(plugin.CodeNotFound, "the host has no app named %.70q; `tierhost apps` lists those that it has", name)
	}
	return host.app(name), nil
}
