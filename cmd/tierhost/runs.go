package main

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/tierhost/tierhost/plugin"
)

const (
	followInterval = 250 * time.Millisecond
	momentFormat   = "2006-01-02 15:04:05"
)

// storedRun is what the command shows of the admin API's runs.
type storedRun struct {
	ID, Op, Member, Trigger, Status, Stopping, Problem, Logs string
	Cause, Input, Result                                     json.RawMessage
	Error                                                    *plugin.Error
	CreatedAt                                                time.Time  `json:"created_at"`
	FinishedAt                                               *time.Time `json:"finished_at"`
	WakeAt                                                   *time.Time `json:"wake_at"`
	Truncated                                                []string
	Steps                                                    []struct {
		Kind, Name, Status string
		Attempts           int
		Error              struct{ Message string }
	}
	Writes []struct {
		Template, State, Approval string
		Request                   egressRequest
		Review                    *struct {
			Reason, Remedy string
			Instead        *egressRequest
		}
	}
	Calls []struct {
		Name       string
		Args       json.RawMessage
		Error      plugin.Error
		DurationMS float64 `json:"duration_ms"`
	}
}

func runPath(id string) string { return "/api/runs/" + url.PathEscape(cmp.Or(id, " ")) }

func (c *cli) runsCommand() *cobra.Command {
	var op, status, after, payload string
	var limit int
	var follow bool
	list := c.apiCommand("list", "List runs, newest first", "tierhost runs list --status waiting", 0, func(_ context.Context, call api, _ []string) error {
		query := url.Values{"op": {op}, "status": {status}, "after": {after}, "limit": {strconv.Itoa(limit)}}
		return show(c, call, http.MethodGet, "/api/runs?"+query.Encode(), nil, printRuns)
	})
	list.Flags().StringVar(&op, "op", "", "only runs of this `OP`")
	list.Flags().StringVar(&status, "status", "", "only runs in this `STATUS`, however old")
	list.Flags().StringVar(&after, "after", "", "only runs older than this `ID`")
	list.Flags().IntVar(&limit, "limit", 20, "at most this many")

	logs := c.apiCommand("logs ID", "Print what a run printed", "tierhost runs logs run_0193... --follow", 1, func(ctx context.Context, call api, args []string) error {
		return c.printLogs(ctx, call, args[0], follow)
	})
	logs.Flags().BoolVarP(&follow, "follow", "f", false, "go on until the run has finished")

	signal := c.apiCommand("signal ID NAME", "Send a signal to a durable run", `tierhost runs signal run_0193... paid --payload '{"cents": 500}'`, 2,
		func(_ context.Context, call api, args []string) error {
			value, err := readInput(payload)
			if err != nil {
				return err
			}
			return show(c, call, http.MethodPost, runPath(args[0])+"/signals/"+url.PathEscape(args[1]), map[string]json.RawMessage{"payload": value},
				func(any) { say("Sent.\n") })
		})
	signal.Flags().StringVar(&payload, "payload", "{}", "the payload: `JSON`, @FILE, or - for standard input")

	return groupCommand("runs", "List, show, signal, cancel, resolve and replay runs", list, logs, signal, c.replayCommand(), c.resolveCommand(),
		c.apiCommand("show ID", "Show a run, with its steps and host calls", "tierhost runs show run_0193...", 1, func(_ context.Context, call api, args []string) error {
			return show(c, call, http.MethodGet, runPath(args[0]), nil, printStoredRun)
		}),
		c.apiCommand("cancel ID", "Stop a background run, and run its undos", "tierhost runs cancel run_0193...", 1, func(_ context.Context, call api, args []string) error {
			return show(c, call, http.MethodPost, runPath(args[0])+"/cancel", nil, func(any) { say("The run will start nothing new; a host runs its undos, if it has any.\n") })
		}))
}

func (c *cli) resolveCommand() *cobra.Command {
	var response string
	resolve := c.apiCommand("resolve ID applied|not_applied", "Say what became of the request that holds a run in review",
		`tierhost runs resolve run_0193... applied --response '{"body": {"id": "ch_1"}}'`, 2,
		func(_ context.Context, call api, args []string) error {
			value, err := readInput(response)
			if err != nil {
				return err
			}
			return show(c, call, http.MethodPost, runPath(args[0])+"/resolve", map[string]any{"outcome": args[1], "response": json.RawMessage(value)},
				func(any) { say("Resolved; see `tierhost runs show %s`.\n", args[0]) })
		})
	resolve.Flags().StringVar(&response, "response", "null", "what the step gets for an applied request, as {status, content_type, body}: `JSON`, @FILE, or - for standard input")
	return resolve
}

func (r storedRun) state() string {
	switch {
	case r.Problem != "":
		return r.Status + " (" + r.Problem + ")"
	case r.Stopping != "":
		return r.Status + " (to be " + r.Stopping + ")"
	case r.WakeAt != nil:
		return r.Status + " until " + r.WakeAt.Local().Format(momentFormat)
	}
	return r.Status
}

func printRuns(page struct {
	Runs []storedRun
	Next string `json:"next_cursor"`
}) {
	rows := [][]string{{"RUN", "CREATED", "OP", "MEMBER", "TRIGGER", "STATUS"}}
	for _, run := range page.Runs {
		rows = append(rows, []string{run.ID, run.CreatedAt.Local().Format(momentFormat), run.Op, run.Member, run.Trigger, run.state()})
	}
	if printTable(rows); page.Next != "" {
		note("There are more; add --after %s\n", page.Next)
	}
}

func printStoredRun(run storedRun) {
	printTable([][]string{
		{"run", run.ID}, {"op", run.Op}, {"member", run.Member}, {"status", run.state()}, {"created", run.CreatedAt.Local().Format(momentFormat)},
		{"cause", string(run.Cause)}, {"input", fmt.Sprintf("%.2000s", run.Input)}, {"result", fmt.Sprintf("%.2000s", run.Result)},
	})
	if run.Error != nil {
		say("\nError (%s):\n%s", run.Error.Code, indent("  ", run.Error.Message))
	}
	section := func(title string, rows [][]string) {
		if len(rows) > 0 {
			say("\n%s:\n", title)
			printTable(rows)
		}
	}
	var steps, calls [][]string
	for _, step := range run.Steps {
		attempts := ""
		if step.Attempts > 1 {
			attempts = fmt.Sprintf("%d attempts", step.Attempts)
		}
		steps = append(steps, []string{"  " + step.Kind, oneLine(step.Name), step.Status, attempts, fmt.Sprintf("%.200s", oneLine(step.Error.Message))})
	}
	for _, call := range run.Calls {
		calls = append(calls, []string{"  " + call.Name, cmp.Or(string(call.Error.Code), "ok"), fmt.Sprintf("%.1f ms", call.DurationMS), fmt.Sprintf("%.100s", call.Args)})
	}
	section("Steps", steps)
	var writes [][]string
	for _, w := range run.Writes {
		writes = append(writes, []string{"  " + w.Template, w.State, w.Approval, fmt.Sprintf("%s %.200s", w.Request.Method, w.Request.URL)})
	}
	section("Writes to the outside", writes)
	section("Host calls", calls)
	if run.Logs != "" {
		say("\nLogs:\n%s", indent("  ", run.Logs))
	}
	if len(run.Truncated) > 0 {
		say("\nThe record was cut in: %s\n", strings.Join(run.Truncated, ", "))
	}
	printReviews(run)
}

func printReviews(run storedRun) {
	for i, w := range run.Writes {
		if w.Review == nil {
			return
		}
		say("\nNeeds review: %s.\n\n%s", w.Review.Reason, indent("  ", w.Request.String()))
		if w.Review.Instead != nil {
			say("\nThe new request:\n\n%s", indent("  ", w.Review.Instead.String()))
		}
		if i == 0 {
			say("\n%s\n  tierhost runs resolve %s applied [--response JSON]\n  tierhost runs resolve %[2]s not_applied\n", w.Review.Remedy, run.ID)
		}
	}
}

func (c *cli) printLogs(ctx context.Context, call api, id string, follow bool) error {
	for printed := ""; ctx.Err() == nil; time.Sleep(followInterval) {
		var run storedRun
		if err := call(http.MethodGet, runPath(id), nil, &run); err != nil {
			return err
		}
		if fresh := unseen(printed, run.Logs); !c.json {
			say("%s", fresh)
		} else if fresh != "" || !follow {
			if err := printJSON(map[string]string{"logs": fresh}); err != nil {
				return err
			}
		}
		if printed = run.Logs; !follow || run.FinishedAt != nil {
			break
		}
	}
	return nil
}

// unseen gives what logs have gained. Past their limit they lose their middle, so it looks for where the old ones ended.
func unseen(old, logs string) string {
	const overlap = 200
	if fresh, grew := strings.CutPrefix(logs, old); grew {
		return fresh
	}
	end := old[max(0, len(old)-overlap):]
	if at := strings.LastIndex(logs, end); at >= 0 {
		return logs[at+len(end):]
	}
	return "\n[...]\n" + logs[len(logs)/2:]
}
