package main

import (
	"fmt"
	"time"

	"github.com/hashicorp/go-hclog"

	hostsdk "github.com/tierhost/tierhost/host-sdk"
)

// A hostLog is what dev and serve print while they run.
type hostLog struct {
	hclog.Logger
	out *backlog
}

func (c *cli) logsJSON() bool { return c.logFormat == "json" }

func (c *cli) newHostLog() (*hostLog, error) {
	if c.logFormat != "text" && !c.logsJSON() {
		return nil, usageError("--log-format cannot be %q; give text or json", c.logFormat)
	}
	out := newBacklog(c.logsJSON())
	return &hostLog{c.logger(out, func(level hclog.Level) bool { return level >= hclog.Info }), out}, nil
}

// logRun prints a line for a call, followed by its logs and its error. It makes one write, so calls do not mix.
// app is empty on a host with one app.
func (l *hostLog) logRun(app string, run hostsdk.Run) {
	if l.out.isJSON {
		l.Info("run", runFields(app, run)...)
		return
	}
	outcome, reason := "ok", ""
	if run.Err != nil {
		outcome, reason = fmt.Sprintf("%d %s", run.Err.HTTPStatus(), run.Err.Code), run.Err.Message
	}
	if run.Trigger == "background" {
		outcome = run.Status + " " + run.ID
	}
	if app != "" {
		app = fmt.Sprintf("%-12s ", app)
	}
	// A refused request may have any text as its op or member.
	fmt.Fprintf(l.out, "%s %s%-16.64s %-10.64s %-4s %6.1f ms\n%s%s",
		time.Now().Format(time.TimeOnly), app, oneLine(run.Op), oneLine(run.Member), outcome,
		run.Duration.Seconds()*1000, indent("  | ", run.Logs), indent("  ! ", reason))
}

func runFields(app string, run hostsdk.Run) []any {
	fields := []any{"duration_ms", float64(run.Duration.Microseconds()) / 1000}
	add := func(name, value string) {
		if value != "" {
			fields = append(fields, name, value)
		}
	}
	add("app", app)
	add("run", run.ID)
	add("op", fmt.Sprintf("%.200s", run.Op))
	add("member", fmt.Sprintf("%.200s", run.Member))
	add("trigger", run.Trigger)
	add("status", run.Status)
	add("logs", run.Logs)
	if run.Err != nil {
		add("code", string(run.Err.Code))
		add("error", run.Err.Message)
	}
	return fields
}
