package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"net/http/httptest"

	"github.com/hashicorp/go-hclog"

	hostsdk "github.com/tierhost/tierhost/host-sdk"
)

// An api makes a request of the admin API. A body that is not nil is sent as JSON.
type api func(method, path string, body, answer any) error

// withAPI gives use the running host's admin API or, if there is none, that of a guest in this process.
func (c *cli) withAPI(ctx context.Context, use func(api) error) error {
	running, _, err := c.findHost(ctx)
	if err != nil {
		return err
	}
	if running != nil {
		return use(running.api(ctx))
	}
	return c.withGuest(ctx, func(host *hostsdk.Host) error {
		self := &runningHost{AdminURL: "http://localhost", Token: host.Token(), handler: host.Admin(hostsdk.AdminOptions{})}
		return use(self.api(ctx))
	})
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
		header := http.Header{"Authorization": {"Bearer " + h.Token}, "Content-Type": {"application/json"}}
		_, err := h.send(ctx, method, h.AdminURL+path, header, text.Bytes(), answer)
		return err
	}
}

// roundTrip goes through no proxy, and follows no redirect.
func (h *runningHost) roundTrip(request *http.Request) (*http.Response, error) {
	if h.handler == nil {
		return (&http.Transport{DisableKeepAlives: true}).RoundTrip(request)
	}
	recorder := httptest.NewRecorder()
	h.handler.ServeHTTP(recorder, request)
	return recorder.Result(), nil
}
