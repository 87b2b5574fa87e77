package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"net/http"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	hostsdk "github.com/tierhost/tierhost/host-sdk"
	"github.com/tierhost/tierhost/plugin"
)

func (c *cli) replayCommand() *cobra.Command {
	var save, accept bool
	var name string
	command := c.apiCommand("replay ID", "Run today's code against a run's recorded host calls, and show the first difference",
		"tierhost runs replay run_0193...\n  tierhost runs replay run_0193... --save --name empty-basket", 1,
		func(_ context.Context, call api, args []string) error {
			if name != "" && !filepath.IsLocal(name) {
				return usageError("--name %q leads out of tests/", name)
			}
			var record json.RawMessage
			if err := call(http.MethodGet, runPath(args[0]), nil, &record); err != nil {
				return err
			}
			stop, _ := watchSignals()
			replayed, err := hostsdk.Replay(stop, c.options, record)
			if err != nil {
				return err
			}
			content, saved := replayed.Recorded, ""
			if accept {
				content = replayed.Today
			}
			if (save || accept || name != "") && content != nil {
				if saved, err = c.saveCase(cmp.Or(strings.TrimSuffix(name, ".json"), args[0]), content); err != nil {
					return err
				}
			}
			return c.printReplay(replayed, saved, accept)
		})
	command.Flags().BoolVar(&save, "save", false, "also write it into tests/, as a case that expects what was recorded")
	command.Flags().BoolVar(&accept, "accept", false, "save it as a case that expects today's outcome, as after a fix")
	command.Flags().StringVar(&name, "name", "", "save it as tests/`NAME`.json (default: the run's id)")
	return command
}

func (c *cli) saveCase(name string, content []byte) (string, error) {
	options, err := c.options.Locate()
	path := filepath.Join("tests", name+".json")
	if err == nil {
		err = createFile(filepath.Join(options.AppDir, path), content)
	}
	if errors.Is(err, fs.ErrExist) {
		err = plugin.Errorf(plugin.CodeConflict, "%s exists already; choose another --name", path)
	}
	return path, err
}

func (c *cli) printReplay(replayed hostsdk.Replayed, saved string, accept bool) (err error) {
	note("%s", indent("| ", replayed.Logs))
	if c.json {
		err = printJSON(map[string]any{"same": replayed.Difference == "", "difference": replayed.Difference, "saved": saved})
	} else {
		say("%s\n", cmp.Or(replayed.Difference, "The same: today's code makes the recorded host calls, and comes to the recorded outcome."))
	}
	if saved != "" {
		note("Saved %s. It holds that run's data; read it before you commit it.\n", saved)
	}
	switch {
	case replayed.Difference == "" || accept && saved != "":
		return err
	case accept:
		note("Nothing was saved, as the record has no answers for today's host calls.\n")
	}
	note("The time and chance are not replayed, so what depends on them differs too. In a saved case, \"$any\" matches any value.\n")
	return exitError{errors.New("the replay differs from the record"), exitOpFailed}
}
