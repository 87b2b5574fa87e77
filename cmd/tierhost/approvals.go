package main

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"time"

	"github.com/spf13/cobra"
)

// egressRequest is a request as the admin API shows it, with its secrets masked.
type egressRequest struct {
	Method, URL, Body string
	Headers           map[string]string
}

func (r egressRequest) String() string {
	text := fmt.Sprintf("%s %s\n", r.Method, r.URL)
	for _, name := range slices.Sorted(maps.Keys(r.Headers)) {
		text += name + ": " + r.Headers[name] + "\n"
	}
	if r.Body != "" {
		text += "\n" + r.Body + "\n"
	}
	return text
}

func (c *cli) approvalsCommand() *cobra.Command {
	return groupCommand("approvals", "List and answer the requests that wait for approval",
		c.apiCommand("list", "List the pending approvals, each with its request", "tierhost approvals list", 0, func(_ context.Context, call api, _ []string) error {
			return show(c, call, http.MethodGet, "/api/approvals", nil, printApprovals)
		}),
		c.apiCommand("answer ID approve|deny", "Approve or deny a request", "tierhost approvals answer apr_k3x... approve", 2, func(_ context.Context, call api, args []string) error {
			return show(c, call, http.MethodPost, "/api/approvals/"+url.PathEscape(args[0]), map[string]string{"decision": args[1]},
				func(any) { say("Answered; a host takes the run on from there.\n") })
		}))
}

func printApprovals(answer struct {
	Approvals []struct {
		ID, Run, Template string
		Request           egressRequest
		ExpiresAt         time.Time `json:"expires_at"`
	}
}) {
	if len(answer.Approvals) == 0 {
		note("Nothing waits for approval.\n")
	}
	for _, a := range answer.Approvals {
		say("%s  template %s of %s, denied at %s unless answered\n%s\n", a.ID, a.Template, a.Run, a.ExpiresAt.Local().Format(momentFormat), indent("  ", a.Request.String()))
	}
}
