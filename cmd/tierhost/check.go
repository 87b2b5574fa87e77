package main

import (
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	hostsdk "github.com/tierhost/tierhost/host-sdk"
)

func (c *cli) checkCommand() *cobra.Command {
	var options hostsdk.CheckOptions
	command := &cobra.Command{
		Use:     "check [APP]",
		Short:   "Find the errors in the manifest, the settings and the program",
		Example: "  tierhost check\n  tierhost check --parity",
		Args:    cobra.MaximumNArgs(1),
		RunE: func(_ *cobra.Command, args []string) error {
			if err := c.setAppDir(args); err != nil {
				return err
			}
			return c.check(options)
		},
	}
	command.Flags().BoolVar(&options.Parity, "parity", false, "also list what would not run on the hosted platform")
	return command
}

func (c *cli) check(options hostsdk.CheckOptions) error {
	stop, _ := watchSignals()
	report, err := hostsdk.Check(stop, c.options, options)
	if err != nil {
		return err
	}
	if c.json {
		err = printJSON(report)
	} else {
		printReport(report)
		if len(report.Problems)+len(report.UnsetSecrets) == 0 {
			say("No problems found.\n")
		}
	}
	if count := len(report.Problems); count > 0 {
		return usageError("problems found: %d", count)
	}
	if count := len(report.UnsetSecrets); count > 0 {
		return exitError{fmt.Errorf("secrets not set: %d", count), exitNoSecret}
	}
	return err
}

func printReport(report hostsdk.Report) {
	for _, problem := range slices.Concat(report.Problems, report.UnsetSecrets) {
		say("%s\n", problem)
	}
	for _, warning := range report.Warnings {
		say("%s\n", asWarning(warning))
	}
}

func asWarning(problem hostsdk.Problem) hostsdk.Problem {
	problem.Text = "warning: " + problem.Text
	return problem
}
