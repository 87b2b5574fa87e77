package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/spf13/cobra"

	hostsdk "github.com/tierhost/tierhost/host-sdk"
)

type hostFlags struct {
	listen, adminListen, proxy string
	allowRemote                bool
}

func (c *cli) devCommand() *cobra.Command {
	var flags hostFlags
	command := &cobra.Command{
		Use:     "dev [APP]",
		Short:   "Serve an app's working tree, reloading it as it is edited",
		Example: "  tierhost dev\n  tierhost dev my-app --proxy http://localhost:5173",
		Args:    cobra.MaximumNArgs(1),
		RunE: func(_ *cobra.Command, args []string) error {
			if err := c.setAppDir(args); err != nil {
				return err
			}
			return c.runHost(flags)
		},
	}
	return flags.addTo(command)
}

func (c *cli) serveCommand() *cobra.Command {
	var flags hostFlags
	return flags.addTo(&cobra.Command{
		Use:     "serve NAME",
		Short:   "Serve an app's active release, and follow it through deploys and rollbacks",
		Example: "  tierhost serve guestbook --database postgres://db.internal/staging",
		Args:    cobra.ExactArgs(1),
		RunE: func(_ *cobra.Command, args []string) error {
			if args[0] == "" {
				return usageError("give the app's name, as its manifest has it")
			}
			c.options.Release = args[0]
			return c.runHost(flags)
		},
	})
}

func (flags *hostFlags) addTo(command *cobra.Command) *cobra.Command {
	command.Flags().StringVar(&flags.listen, "listen", "",
		"the app's `HOST:PORT` (default: listen in plugin.toml, or 127.0.0.1:8470)")
	command.Flags().StringVar(&flags.adminListen, "admin-listen", "",
		"the admin API's `HOST:PORT` (default: admin_listen, or 127.0.0.1:8471)")
	command.Flags().StringVar(&flags.proxy, "proxy", "",
		"pass every request that is not a call to the dev server at `URL`")
	command.Flags().BoolVar(&flags.allowRemote, "allow-remote", false,
		"allow addresses that other machines can reach; calls then need a token")
	return command
}

// runHost serves the app until a signal arrives or a listener fails.
func (c *cli) runHost(flags hostFlags) (err error) {
	proxy, err := parseProxy(flags.proxy)
	if err != nil {
		return err
	}
	options, err := c.options.Locate()
	if err != nil {
		return err
	}
	out := newBacklog()
	defer out.flush()
	log := c.logger(out, func(level hclog.Level) bool { return level >= hclog.Info })
	options.Logger = log
	options.Token = strings.TrimSpace(os.Getenv("TIERHOST_TOKEN"))
	options.OnRun = func(run hostsdk.Run) { logRun(out, run) }

	stop, force := watchSignals()
	host, err := hostsdk.Open(stop, options)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, host.Close(force)) }()

	listeners, err := host.Listen(hostsdk.ListenOptions{
		Address:      flags.listen,
		AdminAddress: flags.adminListen,
		AllowRemote:  flags.allowRemote,
		DoorToken:    strings.TrimSpace(os.Getenv("TIERHOST_DOOR_TOKEN")),
		Proxy:        proxy,
	})
	if err != nil {
		return err
	}
	defer listeners.Close()
	stop, cancel := untilFailure(stop, listeners.Failed())
	defer cancel(nil)

	self := runningHost{
		URL:       listeners.URL,
		AdminURL:  listeners.AdminURL,
		Token:     host.Token(),
		PID:       os.Getpid(),
		DoorToken: listeners.DoorToken,
	}
	file := hostFile{runningHost: self, DataDir: options.DataDir, Identity: host.Identity(), Release: options.Release}
	if err := file.write(); err != nil {
		return err
	}
	defer file.remove()

	_ = host.Wait(stop) // A tier's failure has been logged, and the user can still fix it or install another.
	if stop.Err() == nil {
		if err := c.announce(self, cmp.Or(options.Release, options.AppDir)); err != nil {
			return err
		}
	}
	<-stop.Done()
	log.Info("stopping once the running calls are over; signal again to cut them short")
	if cause := context.Cause(stop); !errors.Is(cause, context.Canceled) {
		return cause
	}
	// The host closes before the listeners, so that late callers are told why they are refused.
	return host.Close(force)
}

// untilFailure returns a context that also ends when failed delivers an error, with that error as its cause.
func untilFailure(parent context.Context, failed <-chan error) (context.Context, context.CancelCauseFunc) {
	ctx, cancel := context.WithCancelCause(parent)
	go func() {
		select {
		case err := <-failed:
			cancel(err)
		case <-ctx.Done():
		}
	}()
	return ctx, cancel
}

func parseProxy(text string) (*url.URL, error) {
	if text == "" {
		return nil, nil
	}
	target, err := url.Parse(text)
	if err != nil || target.Scheme != "http" && target.Scheme != "https" || target.Host == "" {
		return nil, usageError("--proxy %q is not a web URL; give one such as http://localhost:5173", text)
	}
	return target, nil
}

func (c *cli) announce(self runningHost, app string) error {
	if c.json {
		return printJSON(self)
	}
	say("tierhost is serving %s\n  app      %s\n  console  %s\n", app, self.URL, self.consoleURL())
	if self.DoorToken != "" {
		say("  Calls need the header Authorization: Bearer %s\n", self.DoorToken)
	}
	return nil
}

// logRun prints a line for a call, followed by its logs and its error. It makes one write, so calls do not mix.
func logRun(out io.Writer, run hostsdk.Run) {
	outcome, reason := "ok", ""
	if run.Err != nil {
		outcome, reason = fmt.Sprintf("%d %s", run.Err.HTTPStatus(), run.Err.Code), run.Err.Message
	}
	if run.Trigger == "background" {
		outcome = run.Status + " " + run.ID
	}
	// A refused request may have any text as its op or member.
	fmt.Fprintf(out, "%s %-16.64s %-10.64s %-4s %6.1f ms\n%s%s",
		time.Now().Format(time.TimeOnly), oneLine(run.Op), oneLine(run.Member), outcome,
		run.Duration.Seconds()*1000, indent("  | ", run.Logs), indent("  ! ", reason))
}
