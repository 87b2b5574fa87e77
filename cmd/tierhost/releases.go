package main

import (
	"context"
	"errors"
	"fmt"
	"strconv"

	"github.com/spf13/cobra"

	hostsdk "github.com/tierhost/tierhost/host-sdk"
	"github.com/tierhost/tierhost/host-sdk/api"
	"github.com/tierhost/tierhost/host-sdk/client"
)

func (c *cli) deployCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "deploy [APP]",
		Short:   "Check and test the app, store it as a release, and make that active",
		Example: "  tierhost deploy --database postgres://db.internal/staging",
		Args:    cobra.MaximumNArgs(1),
		RunE: func(_ *cobra.Command, args []string) error {
			stop, _ := watchSignals()
			if err := c.setAppDir(args); err != nil {
				return err
			}
			if err := c.checkSameDatabase(stop); err != nil {
				return err
			}
			d, err := hostsdk.Deploy(stop, c.options, c.printTestResult)
			if err != nil {
				return err
			}
			return c.printDeployment(d)
		},
	}
}

func (c *cli) printDeployment(d hostsdk.Deployment) (err error) {
	if c.json {
		err = printJSON(d)
	} else {
		printReport(d.Report)
	}
	switch {
	case d.Release == 0 && len(d.Problems) == 0 && len(d.UnsetSecrets) > 0:
		return exitError{errors.New("nothing was deployed, as a secret is not set"), exitNoSecret}
	case d.Release == 0:
		return exitError{errors.New("the deploy was refused, and nothing was changed"), exitRefused}
	case !c.json:
		say("Release %d is active. Hosts move to it once they have proved it.\n", d.Release)
	}
	return err
}

func (c *cli) releasesCommand() *cobra.Command {
	return c.acceptAppName(c.adminCommand(&cobra.Command{
		Use:     "releases",
		Short:   "List the app's releases, newest first",
		Example: "  tierhost releases",
	}, func(ctx context.Context, admin *client.Client, _ []string) error {
		list, err := admin.Releases(ctx)
		return show(c, list, err, printReleases)
	}))
}

func printReleases(list api.ReleaseList) {
	rows := [][]string{{"RELEASE", "CREATED", "PROGRAM", "PACKAGES", ""}}
	for _, release := range list.Releases {
		active := ""
		if release.Active {
			active = "active"
		}
		rows = append(rows, []string{
			strconv.Itoa(release.Number),
			formatTime(&release.CreatedAt),
			fmt.Sprintf("%.12s", release.ProgramVersion),
			strconv.Itoa(len(release.Packages)),
			active,
		})
	}
	printTable(rows)
}

func (c *cli) rollbackCommand() *cobra.Command {
	command := c.acceptAppName(&cobra.Command{
		Use:     "rollback",
		Short:   "Make the release before the active one active, or another",
		Example: "  tierhost rollback\n  tierhost rollback --to 12",
	})
	to := command.Flags().Int64("to", 0, "the release's number, `N`")
	return c.adminCommand(command, func(ctx context.Context, admin *client.Client, _ []string) error {
		active, err := admin.Rollback(ctx, api.RollbackRequest{To: ifGiven(command, "to", to)})
		return show(c, active, err, func(active api.Release) {
			say("Release %d of %s is active. Hosts move to it once they have proved it.\n", active.Number, active.Name)
		})
	})
}
