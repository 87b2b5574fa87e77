package main

import (
	"cmp"
	"context"
	"crypto/rand"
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
			if err := c.nameApp(args); err != nil {
				return err
			}
			return c.host(flags)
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
			if c.options.Release = args[0]; args[0] == "" {
				return usageError("give the app's name, as its manifest has it")
			}
			return c.host(flags)
		},
	})
}

func (flags *hostFlags) addTo(command *cobra.Command) *cobra.Command {
	command.Flags().StringVar(&flags.listen, "listen", "", "the app's `HOST:PORT` (default: listen in plugin.toml, or 127.0.0.1:8470)")
	command.Flags().StringVar(&flags.adminListen, "admin-listen", "", "the admin API's `HOST:PORT` (default: admin_listen, or 127.0.0.1:8471)")
	command.Flags().StringVar(&flags.proxy, "proxy", "", "pass every request that is not a call to the dev server at `URL`")
	command.Flags().BoolVar(&flags.allowRemote, "allow-remote", false, "allow addresses that other machines can reach; calls then need a token")
	return command
}

func (c *cli) host(flags hostFlags) (err error) {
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
	options.Logger, options.Token = log, strings.TrimSpace(os.Getenv("TIERHOST_TOKEN"))
	options.OnRun = func(run hostsdk.Run) { printRun(out, run) }

	stop, hurry := watchSignals()
	stop, fail := context.WithCancelCause(stop)
	defer fail(nil)
	host, err := hostsdk.Open(stop, options)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, host.Close(hurry)) }()

	doorAddress, adminAddress := host.Addresses()
	door, err := listen(cmp.Or(flags.listen, doorAddress), "listen", flags.allowRemote)
	if err != nil {
		return err
	}
	defer door.close()
	admin, err := listen(cmp.Or(flags.adminListen, adminAddress), "admin-listen", flags.allowRemote)
	if err != nil {
		return err
	}
	defer admin.close()

	self := runningHost{URL: door.url, AdminURL: admin.url, Token: host.Token(), PID: os.Getpid()}
	if door.remote {
		self.DoorToken = cmp.Or(strings.TrimSpace(os.Getenv("TIERHOST_DOOR_TOKEN")), rand.Text())
		log.Warn("other machines can reach the app, and whoever has the door token can call as any member")
	}
	door.serve(host.Door(hostsdk.DoorOptions{Token: self.DoorToken, Proxy: proxy}), log, fail)
	admin.serve(host.Admin(hostsdk.AdminOptions{}), log, fail)
	withdraw, err := self.publish(options.DataDir, host.Identity(), options.Release)
	if err != nil {
		return err
	}
	defer withdraw()

	// A tier that fails has been logged, and may yet be mended or dropped in.
	if _ = host.Wait(stop); stop.Err() == nil {
		if err := c.announce(self, cmp.Or(options.Release, options.AppDir)); err != nil {
			return err
		}
	}
	<-stop.Done()
	log.Info("stopping once the running calls are over; signal again to cut them short")
	if cause := context.Cause(stop); !errors.Is(cause, context.Canceled) {
		return cause
	}
	// The listeners stay open meanwhile, so that latecomers are told why.
	return host.Close(hurry)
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

func (c *cli) announce(self runningHost, what string) error {
	if c.json {
		return printJSON(self)
	}
	say("tierhost is serving %s\n  app      %s\n  console  %s\n", what, self.URL, self.consoleURL())
	if self.DoorToken != "" {
		say("  Calls need the header Authorization: Bearer %s\n", self.DoorToken)
	}
	return nil
}

// printRun writes a call's line, what it printed and why it failed, in one piece.
func printRun(out io.Writer, run hostsdk.Run) {
	outcome, reason := "ok", ""
	if run.Err != nil {
		outcome, reason = fmt.Sprintf("%d %s", run.Err.Code.Status(), run.Err.Code), run.Err.Message
	}
	if run.Trigger == "background" {
		outcome = run.Status + " " + run.ID
	}
	// A refused request may hold anything as its op or member.
	fmt.Fprintf(out, "%s %-16.64s %-10.64s %-4s %6.1f ms\n%s%s", time.Now().Format(timeFormat), oneLine(run.Op), oneLine(run.Member), outcome,
		run.Duration.Seconds()*1000, indent("  | ", run.Logs), indent("  ! ", reason))
}
