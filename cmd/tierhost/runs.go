package main

import (
	"context"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tierhost/tierhost/host-sdk/api"
	"github.com/tierhost/tierhost/host-sdk/client"
)

func (c *cli) runsCommand() *cobra.Command {
	return groupCommand("runs", "List, show, signal, cancel, resolve and replay runs",
		c.listRunsCommand(),
		c.showRunCommand(),
		c.logsCommand(),
		c.signalCommand(),
		c.cancelCommand(),
		c.resolveCommand(),
		c.replayCommand())
}

func (c *cli) listRunsCommand() *cobra.Command {
	command := &cobra.Command{
		Use:     "list",
		Short:   "List runs, newest first",
		Example: "  tierhost runs list --status waiting",
		Args:    cobra.ExactArgs(0),
	}
	op := command.Flags().String("op", "", "only runs of this `OP`")
	status := command.Flags().String("status", "", "only runs in this `STATUS`, however old")
	after := command.Flags().String("after", "", "only runs older than this `ID`")
	limit := command.Flags().Int("limit", 20, "at most this many")
	return c.adminCommand(command, func(ctx context.Context, admin *client.Client, _ []string) error {
		query := api.RunQuery{Op: *op, Status: api.Status(*status), After: api.Cursor(*after), Limit: limit}
		page, err := admin.Runs(ctx, query)
		return show(c, page, err, printRuns)
	})
}

func (c *cli) showRunCommand() *cobra.Command {
	return c.adminCommand(&cobra.Command{
		Use:     "show ID",
		Short:   "Show a run, with its steps and host calls",
		Example: "  tierhost runs show run_0193...",
		Args:    cobra.ExactArgs(1),
	}, func(ctx context.Context, admin *client.Client, args []string) error {
		run, err := admin.Run(ctx, args[0])
		return show(c, run, err, printRun)
	})
}

func (c *cli) signalCommand() *cobra.Command {
	command := &cobra.Command{
		Use:     "signal ID NAME",
		Short:   "Send a signal to a durable run",
		Example: `  tierhost runs signal run_0193... paid --payload '{"cents": 500}'`,
		Args:    cobra.ExactArgs(2),
	}
	payload := command.Flags().String("payload", "{}", "the payload: `JSON`, @FILE, or - for standard input")
	return c.adminCommand(command, func(ctx context.Context, admin *client.Client, args []string) error {
		value, err := readInput(*payload)
		if err != nil {
			return err
		}
		before, err := admin.Run(ctx, args[0])
		if err == nil {
			err = admin.SignalRun(ctx, args[0], args[1], api.SignalRequest{Payload: value})
		}
		if awaited := awaitedSignals(before); err == nil && len(awaited) > 0 && !slices.Contains(awaited, strconv.Quote(args[1])) {
			defer note("The run is waiting for %s, not %q. This signal is kept in case the run waits for it later.\n",
				strings.Join(awaited, " and "), args[1])
		}
		return c.confirm(err, "Sent.\n")
	})
}

// awaitedSignals returns the quoted names of the signals that a run is waiting for.
func awaitedSignals(run api.Run) (names []string) {
	for _, step := range run.Steps {
		if step.Kind == "wait" && step.FinishedAt == nil {
			names = append(names, strconv.Quote(step.Name))
		}
	}
	return names
}

func (c *cli) cancelCommand() *cobra.Command {
	command := &cobra.Command{
		Use:     "cancel ID",
		Short:   "Stop a background run, and run its undos",
		Example: "  tierhost runs cancel run_0193...",
		Args:    cobra.ExactArgs(1),
	}
	skipUndos := command.Flags().Bool("skip-undos", false, "end a held run without its undos, if its program will never load again")
	return c.adminCommand(command, func(ctx context.Context, admin *client.Client, args []string) error {
		if *skipUndos {
			return c.confirm(admin.CancelRunWithoutUndos(ctx, args[0]), "The run has stopped, and its undos will not run.\n")
		}
		err := admin.CancelRun(ctx, args[0])
		return c.confirm(err, "The run will start nothing new; a host runs its undos, if it has any.\n")
	})
}

func (c *cli) resolveCommand() *cobra.Command {
	command := &cobra.Command{
		Use:     "resolve ID applied|not_applied",
		Short:   "Say what happened to the request that holds a run in review",
		Example: `  tierhost runs resolve run_0193... applied --response '{"body": {"id": "ch_1"}}'`,
		Args:    cobra.ExactArgs(2),
	}
	response := command.Flags().String("response", "null", "what the step gets for an applied request, "+
		"as {status, content_type, body}: `JSON`, @FILE, or - for standard input")
	return c.adminCommand(command, func(ctx context.Context, admin *client.Client, args []string) error {
		value, err := readInput(*response)
		if err != nil {
			return err
		}
		err = admin.ResolveRun(ctx, args[0], api.ResolveRequest{Outcome: args[1], Response: value})
		return c.confirm(err, "Resolved; see `tierhost runs show %s`.\n", args[0])
	})
}
