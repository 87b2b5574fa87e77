package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"strings"

	"github.com/hashicorp/go-hclog"
	"github.com/mattn/go-isatty"
	"github.com/spf13/cobra"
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
	command := &cobra.Command{
		Use:     "call OP",
		Short:   "Call an op, through the running host if there is one",
		Example: `  tierhost call sign --input '{"name": "Ada", "message": "Hello"}' --member ada` + "\n  tierhost call import --input @rows.json",
		Args:    cobra.ExactArgs(1),
		RunE: func(_ *cobra.Command, args []string) (err error) {
			var run hostsdk.Run
			request.Op = args[0]
			if request.Input, err = readInput(input); err == nil {
				run, err = c.call(request)
			}
			return c.printOutcome(run, err)
		},
	}
	command.Flags().StringVar(&input, "input", "null", "the input: `JSON`, @FILE, or - for standard input")
	command.Flags().StringVar(&request.Member, "member", "dev", "the `NAME` of who calls")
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
	input, err := io.ReadAll(io.LimitReader(transform.NewReader(source, unicode.BOMOverride(transform.Nop)), maxInputBytes+1))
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

func (c *cli) call(request hostsdk.Request) (run hostsdk.Run, err error) {
	stop, _ := watchSignals()
	running, _, err := c.findHost(stop)
	if err != nil {
		return run, err
	}
	if running != nil {
		return running.call(stop, request)
	}

	out := newBacklog()
	defer out.flush()
	options := c.options
	// The errors that the host would log come back as the call's own.
	options.Guest, options.Logger = true, c.logger(out, func(level hclog.Level) bool { return level == hclog.Warn })
	host, err := hostsdk.Open(stop, options)
	if err != nil {
		return run, err
	}
	run, err = host.Invoke(stop, request)
	return run, errors.Join(err, host.Close(stop))
}

func (h *runningHost) call(ctx context.Context, request hostsdk.Request) (hostsdk.Run, error) {
	header := http.Header{"Content-Type": {"application/json"}, "X-Tierhost-Member": {url.PathEscape(request.Member)}}
	if h.DoorToken != "" {
		header.Set("Authorization", "Bearer "+h.DoorToken)
	}
	var answer struct{ Result json.RawMessage }
	header, err := h.send(ctx, http.MethodPost, h.URL+"/_terminus/server/"+url.PathEscape(request.Op), header, fmt.Appendf(nil, `{"input":%s}`, request.Input), &answer)
	return hostsdk.Run{ID: header.Get("X-Tierhost-Run"), Result: answer.Result}, err
}

func (c *cli) printOutcome(run hostsdk.Run, err error) error {
	fmt.Fprint(os.Stderr, printable(indent("", run.Logs)))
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
	case c.json:
		return printJSON(map[string]any{"result": run.Result})
	case isatty.IsTerminal(os.Stdout.Fd()) && json.Indent(&pretty, run.Result, "", "  ") == nil:
		say("%s\n", &pretty)
		return nil
	}
	return printJSON(run.Result)
}
