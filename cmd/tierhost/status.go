package main

import (
	"context"

	"github.com/spf13/cobra"
)

func (c *cli) statusCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "status",
		Short:   "Show the running host's addresses, readiness and tiers",
		Example: "  tierhost status",
		Args:    cobra.NoArgs,
		RunE:    func(command *cobra.Command, _ []string) error { return c.status(command.Context()) },
	}
}

func (c *cli) status(ctx context.Context) error {
	host, tiers, err := c.needHost(ctx)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	admin := host.client()
	notReady := admin.Ready(ctx)
	app, _ := admin.App(ctx) // If this fails, the host is not ready either, and that is reported.
	if c.json {
		return printJSON(map[string]any{
			"url":       host.URL,
			"admin_url": host.AdminURL,
			"pid":       host.PID,
			"ready":     notReady == nil,
			"tiers":     tiers.Tiers,
			"problems":  app.Problems,
		})
	}
	readiness := "yes"
	if notReady != nil {
		readiness = "no: " + notReady.Error()
	}
	say("app      %s\nconsole  %s\npid      %d\nready    %s\n\n", host.URL, host.consoleURL(), host.PID, readiness)
	for _, problem := range app.Problems {
		say("%s\n\n", problem)
	}
	printTiers(tiers)
	return nil
}
