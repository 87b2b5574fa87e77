package main

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	hostsdk "github.com/tierhost/tierhost/host-sdk"
)

func (c *cli) tiersCommand() *cobra.Command {
	return groupCommand("tiers", "List, install, remove and reload tiers", &cobra.Command{
		Use:     "list",
		Short:   "List the tiers, as the running host has them if there is one",
		Example: "  tierhost tiers list",
		Args:    cobra.NoArgs,
		RunE:    func(command *cobra.Command, _ []string) error { return c.listTiers(command.Context()) },
	}, &cobra.Command{
		Use:     "install FILE",
		Short:   "Check a tier's binary and put it in your plugin directory",
		Example: "  tierhost tiers install ./tierhost-tier-perl",
		Args:    cobra.ExactArgs(1),
		RunE:    func(_ *cobra.Command, args []string) error { return c.installTier(args[0]) },
	}, &cobra.Command{
		Use:     "remove NAME",
		Short:   "Remove a tier from your plugin directory",
		Example: "  tierhost tiers remove perl",
		Args:    cobra.ExactArgs(1),
		RunE:    func(_ *cobra.Command, args []string) error { return c.removeTier(args[0]) },
	}, &cobra.Command{
		Use:     "reload",
		Short:   "Move the running host's calls to a new process of its tier",
		Example: "  tierhost tiers reload",
		Args:    cobra.NoArgs,
		RunE:    func(command *cobra.Command, _ []string) error { return c.reloadTiers(command.Context()) },
	})
}

func (c *cli) listTiers(ctx context.Context) error {
	host, tiers, err := c.findHost(ctx)
	if err == nil && host == nil {
		tiers, err = hostsdk.FindTiers(c.options)
	}
	if err != nil {
		return err
	}
	return c.showTiers(tiers)
}

func (c *cli) installTier(source string) error {
	stop, _ := watchSignals()
	path, err := hostsdk.InstallTier(stop, source)
	if err != nil {
		return err
	}
	if c.json {
		return printJSON(map[string]string{"installed": path})
	}
	say("Installed %s\n", path)
	tiers, _ := hostsdk.FindTiers(c.options) // Only for the hint.
	for _, tier := range tiers {
		if filepath.Base(tier.Path) == filepath.Base(path) && tier.Path != path {
			say("This app will go on using %s, which its plugin_dirs put first.\n", tier.Path)
		}
	}
	return nil
}

func (c *cli) removeTier(name string) error {
	path, err := hostsdk.RemoveTier(name)
	if err != nil {
		return err
	}
	if c.json {
		return printJSON(map[string]string{"removed": path})
	}
	say("Removed %s\n", path)
	return nil
}

func (c *cli) reloadTiers(ctx context.Context) error {
	host, _, err := c.needHost(ctx)
	if err != nil {
		return err
	}
	tiers, err := host.tiers(ctx, http.MethodPost, "/api/tiers/reload")
	if err != nil {
		return err
	}
	err = c.showTiers(tiers)
	for _, tier := range tiers {
		if tier.Error != "" {
			return usageError("the %s tier was not reloaded", tier.Name)
		}
	}
	return err
}

func (c *cli) showTiers(tiers []hostsdk.Tier) error {
	if c.json {
		return printJSON(map[string]any{"tiers": tiers})
	}
	printTiers(tiers)
	return nil
}

func printTiers(tiers []hostsdk.Tier) {
	if len(tiers) == 0 {
		say("No tier was found. Put tierhost-tier-node and tierhost-tier-python beside tierhost, or use `tierhost tiers install`.\n")
		return
	}
	number := func(n int) string { return strings.TrimPrefix(strconv.Itoa(n), "0") }
	rows := [][]string{{"TIER", "STATE", "GEN", "PID", "SANDBOX", "RUNTIME", "SHA256", "BINARY"}}
	for _, tier := range tiers {
		row := []string{
			tier.Name, tier.State, number(tier.Generation), number(tier.PID), tier.Sandbox,
			strings.TrimSpace(tier.RuntimeVersion + " " + tier.Runtime), fmt.Sprintf("%.12s", tier.SHA256), tier.Path,
		}
		for i := range row {
			row[i] = cmp.Or(row[i], "-")
		}
		rows = append(rows, row)
	}
	printTable(rows)
	for _, tier := range tiers {
		if tier.Error != "" {
			say("\n%s:\n%s", tier.Name, indent("  ", tier.Error))
		}
	}
}
