package broker

import (
	"context"
	"net/http"

	"github.com/tierhost/tierhost/host-sdk/internal/base/jsonobject"
	"github.com/tierhost/tierhost/host-sdk/internal/fetch"
	"github.com/tierhost/tierhost/plugin"
	"github.com/tierhost/tierhost/records/budget"
)

const (
	userAgent       = "tierhost-fetch/1.0"
	parityUserAgent = "terminus-appd-fetch/1.0"
)

func (s *Session) transport(ctx context.Context, template string, params []byte) http.RoundTripper {
	if s.Network != nil {
		return s.Network(template, params)
	}
	return fetch.Guard{Allow: s.Settings.Fetch.Allow}.Transport(ctx)
}

func (s *Session) webFetch(ctx context.Context, args jsonobject.Object) ([]byte, error) {
	granted, err := s.budget.Spend(ctx, s.Member, budget.Fetch, s.Now(), s.limits.WebFetchesPerDay)
	if err != nil {
		return nil, err
	}
	if !granted {
		return nil, plugin.Errorf(plugin.CodeRateLimited, "this member has made today's %d fetches (limits.web_fetches_per_installation_per_day); the day ends at 00:00 UTC",
			s.limits.WebFetchesPerDay)
	}
	url, err := args.String("url")
	if err != nil {
		return nil, err
	}
	client := fetch.Client{Transport: s.transport(ctx, "", nil), UserAgent: userAgent, Masker: s.Masks.Current()}
	if s.Settings.Host.Parity {
		client.UserAgent = parityUserAgent
	}
	page, err := client.Get(ctx, url)
	if err != nil {
		return nil, err
	}
	return encode(page)
}
