package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	hostsdk "github.com/tierhost/tierhost/host-sdk"
	"github.com/tierhost/tierhost/plugin"
)

// maxInputBytes is the most that limits.body_bytes can be.
const maxInputBytes = 256 << 20

func (c *cli) callCommand() *cobra.Command {
	var request hostsdk.Request
	var input string
	var background, debug bool
	var debugPort uint16
	command := &cobra.Command{
		Use:     "call OP",
		Short:   "Call an op, through the running host if there is one",
		Example: `  tierhost call sign --input '{"name": "Ada", "message": "Hello"}' --member ada` + "\n  tierhost call import --input @rows.json",
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) != 1 {
				return usageError("give the op's name, and its input with --input")
			}
			return nil
		},
		ValidArgsFunction: func(_ *cobra.Command, args []string, _ string) (names []string, _ cobra.ShellCompDirective) {
			if len(args) == 0 {
				names, _ = hostsdk.OpNames(c.options) // Outside an app there are none.
			}
			return names, cobra.ShellCompDirectiveNoFileComp
		},
		RunE: func(_ *cobra.Command, args []string) (err error) {
			var run hostsdk.Run
			if request.Op = args[0]; debug {
				c.options.Debugger = &hostsdk.Debugger{Address: fmt.Sprint("127.0.0.1:", debugPort), Input: os.Stdin, Output: notes{}}
				free, err := listen(c.options.Debugger.Address, "debug-port", false)
				if err != nil {
					return err
				}
				free.close()
			}
			if request.Input, err = readInput(input); err == nil {
				run, err = c.call(request, background)
			}
			return c.printOutcome(run, err)
		},
	}
	command.Flags().StringVar(&input, "input", "null", "the input: `JSON`, @FILE, or - for standard input")
	command.Flags().StringVar(&request.Member, "member", "dev", "the `NAME` of who calls")
	command.Flags().BoolVar(&background, "background", false, "start a background run; with no host running, wait until it ends or suspends")
	command.Flags().BoolVar(&debug, "debug", false, "wait for a debugger, with no time limit: Node's inspector, debugpy if the app has it, or else pdb")
	command.Flags().Uint16Var(&debugPort, "debug-port", 9229, "the `PORT` on 127.0.0.1 at which that debugger listens")
	return command
}

func readInput(flag string) ([]byte, error) {
	var source io.Reader = strings.NewReader(flag)
	if path, isFile := strings.CutPrefix(flag, "@"); isFile {
		file, err := os.Open(path)
		if err != nil {
			return nil, usageError("cannot read the input: %v", err)
		}
		defer file.Close()
		source = file
	} else if flag == "-" {
		source = os.Stdin
	}
	input, err := io.ReadAll(io.LimitReader(decoded(source), maxInputBytes+1))
	if len(input) > maxInputBytes {
		return nil, plugin.Errorf(plugin.CodePayloadTooLarge, "the input is over %d bytes; send less", maxInputBytes)
	}
	if err == nil {
		err = json.Unmarshal(input, new(json.RawMessage))
	}
	if err != nil {
		return nil, usageError(`cannot read the input as JSON: %v; quote it for the shell, as in --input '{"name": "Ada"}' or --input '"text"'`, err)
	}
	return input, nil
}

// decoded follows a byte order mark, as PowerShell writes one.
func decoded(source io.Reader) io.Reader {
	return transform.NewReader(source, unicode.BOMOverride(transform.Nop))
}

func (c *cli) call(request hostsdk.Request, background bool) (run hostsdk.Run, err error) {
	stop, _ := watchSignals()
	switch running, _, err := c.findHost(stop); {
	case err != nil:
		return run, err
	case c.options.Debugger != nil: // The call runs here, on the same data.
		if err := c.checkSameDatabase(stop); err != nil {
			return run, err
		}
	case running != nil && background:
		run = hostsdk.Run{Trigger: "background", Status: "queued"}
		err := running.api(stop)(http.MethodPost, "/api/runs", map[string]any{"op": request.Op, "input": request.Input, "member": request.Member}, &run)
		return run, err
	case running != nil:
		return running.call(stop, request)
	}
	err = c.withGuest(stop, func(host *hostsdk.Host) (err error) {
		if background {
			run, err = host.Start(stop, request)
		} else {
			run, err = host.Invoke(stop, request)
		}
		return err
	})
	return run, err
}

// printStarted shows a background run as far as it has come.
func (c *cli) printStarted(run hostsdk.Run) (err error) {
	switch {
	case c.json:
		err = printJSON(map[string]any{"id": run.ID, "status": run.Status, "result": run.Result, "error": run.Err})
	case run.Result != nil:
		note("%s is %s\n", run.ID, run.Status)
		err = printJSON(run.Result)
	default:
		say("%s\n", run.ID)
		note("The run is %s; see `tierhost runs show %s`.\n", run.Status, run.ID)
	}
	if run.Err != nil {
		return exitError{fmt.Errorf("%s: %w", run.Err.Code, run.Err), exitOpFailed}
	}
	return err
}

func (h *runningHost) call(ctx context.Context, request hostsdk.Request) (hostsdk.Run, error) {
	header := http.Header{"Content-Type": {"application/json"}, "X-Tierhost-Member": {url.PathEscape(request.Member)}}
	if h.DoorToken != "" {
		header.Set("Authorization", "Bearer "+h.DoorToken)
	}
	var answer struct{ Result json.RawMessage }
	header, err := h.send(ctx, http.MethodPost, h.URL+"/_terminus/server/"+url.PathEscape(request.Op), header, strings.NewReader(fmt.Sprintf(`{"input":%s}`, request.Input)), &answer)
	return hostsdk.Run{ID: header.Get("X-Tierhost-Run"), Result: answer.Result}, err
}

func (c *cli) printOutcome(run hostsdk.Run, err error) error {
	if c.options.Debugger == nil {
		note("%s", indent("", run.Logs))
	}
	if err != nil {
		coded := plugin.AsError(err)
		if c.json {
			_ = printJSON(map[string]any{"error": coded}) // The call's error matters more.
		}
		err = fmt.Errorf("%s: %w", coded.Code, err)
		if coded.Code == plugin.CodePayloadTooLarge && run.ID != "" {
			return exitError{err, exitOpFailed}
		}
		return err
	}
	var pretty bytes.Buffer
	switch {
	case run.Trigger == "background":
		return c.printStarted(run)
	case c.json:
		return printJSON(map[string]any{"result": run.Result})
	case term.IsTerminal(int(os.Stdout.Fd())) && json.Indent(&pretty, run.Result, "", "  ") == nil:
		say("%s\n", &pretty)
		return nil
	}
	return printJSON(run.Result)
}
