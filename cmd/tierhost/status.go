package main

import (
	"context"
	"net/http"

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
	ctx, cancel := context.WithTimeout(ctx, lookTimeout)
	defer cancel()
	_, notReady := host.send(ctx, http.MethodGet, host.AdminURL+"/api/ready", http.Header{}, nil, new(any))
	if c.json {
		return printJSON(map[string]any{"url": host.URL, "admin_url": host.AdminURL, "pid": host.PID, "ready": notReady == nil, "tiers": tiers})
	}
	readiness := "yes"
	if notReady != nil {
		readiness = "no: " + notReady.Error()
	}
	say("app    %s\nadmin  %s\npid    %d\nready  %s\n\n", host.URL, host.AdminURL, host.PID, readiness)
	printTiers(tiers)
	return nil
}
