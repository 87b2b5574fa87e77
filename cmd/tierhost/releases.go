package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	hostsdk "github.com/tierhost/tierhost/host-sdk"
	"github.com/tierhost/tierhost/plugin"
)

type storedRelease struct {
	Number         int
	Name           string
	Active         bool
	ProgramVersion string `json:"program_version"`
	Packages       []plugin.Package
	CreatedAt      time.Time `json:"created_at"`
}

func (c *cli) deployCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "deploy [APP]",
		Short:   "Check and test the app, store it as a release, and make that active",
		Example: "  tierhost deploy --database postgres://db.internal/staging",
		Args:    cobra.MaximumNArgs(1),
		RunE: func(_ *cobra.Command, args []string) error {
			stop, _ := watchSignals()
			if err := cmp.Or(c.nameApp(args), c.checkSameDatabase(stop)); err != nil {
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

// byName lets a command that takes no other argument find an app by its name, with no source tree.
func (c *cli) byName(command *cobra.Command) *cobra.Command {
	command.Use, command.Args = command.Use+" [NAME]", cobra.MaximumNArgs(1)
	command.PreRunE = func(command *cobra.Command, args []string) error {
		c.options.Release = strings.Join(args, "")
		return c.checkSameDatabase(command.Context())
	}
	return command
}

func (c *cli) releasesCommand() *cobra.Command {
	return c.byName(c.apiCommand("releases", "List the app's releases, newest first", "tierhost releases", 0, func(_ context.Context, call api, _ []string) error {
		return show(c, call, http.MethodGet, "/api/releases", nil, func(answer struct{ Releases []storedRelease }) {
			rows := [][]string{{"RELEASE", "CREATED", "PROGRAM", "PACKAGES", ""}}
			for _, r := range answer.Releases {
				rows = append(rows, []string{
					strconv.Itoa(r.Number), r.CreatedAt.Local().Format(momentFormat), fmt.Sprintf("%.12s", r.ProgramVersion), strconv.Itoa(len(r.Packages)), map[bool]string{true: "active"}[r.Active],
				})
			}
			printTable(rows)
		})
	}))
}

func (c *cli) rollbackCommand() *cobra.Command {
	var to int
	var command *cobra.Command
	command = c.apiCommand("rollback", "Make the release before the active one active, or another", "tierhost rollback\n  tierhost rollback --to 12", 0, func(_ context.Context, call api, _ []string) error {
		body := map[string]int{}
		if command.Flags().Changed("to") {
			body["to"] = to
		}
		return show(c, call, http.MethodPost, "/api/releases/rollback", body, func(r storedRelease) {
			say("Release %d of %s is active. Hosts move to it once they have proved it.\n", r.Number, r.Name)
		})
	})
	command.Flags().IntVar(&to, "to", 0, "the release's number, `N`")
	return c.byName(command)
}
