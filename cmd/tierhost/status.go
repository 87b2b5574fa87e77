package main

import (
	"context"
	"net/http"

	"github.com/spf13/cobra"

	hostsdk "github.com/tierhost/tierhost/host-sdk"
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
	ctx, cancel := context.WithTimeout(ctx, lookTimeout)
	defer cancel()
	_, notReady := host.send(ctx, http.MethodGet, host.AdminURL+"/api/ready", http.Header{}, nil, new(any))
	var app struct{ Problems []hostsdk.Problem }
	_ = host.api(ctx)(http.MethodGet, "/api/app", nil, &app) // If it cannot say, it is not ready either.
	if c.json {
		return printJSON(map[string]any{"url": host.URL, "admin_url": host.AdminURL, "pid": host.PID, "ready": notReady == nil, "tiers": tiers, "problems": app.Problems})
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
