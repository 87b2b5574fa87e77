package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"os"

	"github.com/hashicorp/go-hclog"
	"github.com/spf13/cobra"

	hostsdk "github.com/tierhost/tierhost/host-sdk"
)

// An api makes a request of the admin API. A body that is not nil is sent as JSON.
type api func(method, path string, body, answer any) error

// withAdmin gives use the running host or, if there is none, a guest in this process.
func (c *cli) withAdmin(ctx context.Context, use func(*runningHost) error) error {
	running, _, err := c.findHost(ctx)
	if err != nil {
		return err
	}
	if running != nil {
		return use(running)
	}
	return c.withGuest(ctx, func(host *hostsdk.Host) error {
		admin, err := listen("127.0.0.1:0", "admin-listen", false)
		if err != nil {
			return err
		}
		defer admin.close()
		admin.serve(host.Admin(hostsdk.AdminOptions{}), hclog.NewNullLogger(), func(error) {})
		return use(&runningHost{AdminURL: admin.url, Token: host.Token(), PID: os.Getpid()})
	})
}

// apiCommand makes a command that works through the admin API.
func (c *cli) apiCommand(use, short, example string, args int, do func(context.Context, api, []string) error) *cobra.Command {
	return &cobra.Command{
		Use: use, Short: short, Example: "  " + example, Args: cobra.ExactArgs(args), ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(command *cobra.Command, args []string) error {
			ctx := command.Context()
			return c.withAdmin(ctx, func(host *runningHost) error { return do(ctx, host.api(ctx), args) })
		},
	}
}

func (c *cli) withGuest(ctx context.Context, use func(*hostsdk.Host) error) error {
	out := newBacklog()
	defer out.flush()
	options := c.options
	// The errors that the host would log come back as the command's own.
	options.Guest, options.Logger = true, c.logger(out, func(level hclog.Level) bool { return level == hclog.Warn })
	host, err := hostsdk.Open(ctx, options)
	if err != nil {
		return err
	}
	return errors.Join(use(host), host.Close(ctx))
}

func (h *runningHost) api(ctx context.Context) api {
	return func(method, path string, body, answer any) error {
		var text bytes.Buffer
		if body != nil {
			if err := json.NewEncoder(&text).Encode(body); err != nil {
				return err
			}
		}
		ctx, cancel := context.WithTimeout(ctx, requestTimeout)
		defer cancel()
		_, err := h.send(ctx, method, h.AdminURL+path, h.adminHeader(), &text, answer)
		return err
	}
}

func groupCommand(use, short string, members ...*cobra.Command) *cobra.Command {
	group := &cobra.Command{Use: use, Short: short, Args: cobra.NoArgs, RunE: func(command *cobra.Command, _ []string) error { return command.Help() }}
	group.AddCommand(members...)
	group.Example = members[0].Example
	return group
}

// show prints an answer as it came, or has render show it for people.
func show[T any](c *cli, call api, method, path string, body any, render func(T)) error {
	var raw json.RawMessage
	var answer T
	if err := call(method, path, body, &raw); err != nil {
		return err
	}
	if c.json {
		return printJSON(raw)
	}
	err := json.Unmarshal(raw, &answer)
	if err == nil {
		render(answer)
	}
	return err
}
