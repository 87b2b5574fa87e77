package hostsdk

import (
	"net/http"
	"net/url"

	"github.com/tierhost/tierhost/host-sdk/internal/base/errcode"
	"github.com/tierhost/tierhost/host-sdk/internal/tier"
	"github.com/tierhost/tierhost/host-sdk/internal/transport/web"
	"github.com/tierhost/tierhost/plugin"
	"github.com/tierhost/tierhost/records/database"
)

// DoorOptions adapt the door to the server that it is mounted in.
type DoorOptions struct {
	// Member says who calls. The default trusts the X-Tierhost-Member header. An
	// [*Error] is answered with its code, and any other error as unauthorized.
	Member func(*http.Request) (string, error)
	// Token, if set, must come with every call as a bearer token. Set it, or a
	// Member that checks, on any address but loopback.
	Token string
	// AllowedHosts add to allowed_hosts in the settings.
	AllowedHosts []string
	// Proxy, if set, is a dev server that gets every request which is not a call, in place of static_dir.
	Proxy *url.URL
}

// Door returns the handler of POST /_terminus/server/{op} and /hooks/{op}, which serves
// static_dir at all other paths. To mount it under a prefix, use [http.StripPrefix].
func (h *Host) Door(options DoorOptions) http.Handler {
	door := &web.Door{
		Workspace: h.workspace, Runner: h.runner, Jobs: h.jobs, Bodies: web.NewBodies(),
		Token: options.Token, AllowedHosts: options.AllowedHosts, Member: options.Member,
	}
	if options.Proxy != nil {
		door.Fallback = web.NewProxy(options.Proxy, options.Token, h.options.Logger)
	}
	return door
}

// AdminOptions adapt the admin API to the server that it is mounted in.
type AdminOptions struct {
	// AllowedHosts add to allowed_hosts in the settings.
	AllowedHosts []string
}

// Admin returns the handler of the console, and of /api/... and /metrics, which [Host.Token] opens.
// To mount it under a prefix, use [http.StripPrefix].
func (h *Host) Admin(options AdminOptions) http.Handler {
	admin := &web.Admin{
		Workspace: h.workspace, Tiers: h.tiers, Ready: h.ready, Reload: h.ReloadTiers, Metrics: h.metrics.Handler(h.runner, h.tiers),
		Runner: h.runner, Samples: h.metrics.Samples, Closing: h.closing.Done(),
		Jobs: h.jobs, Bodies: web.NewBodies(), Token: h.options.Token, AllowedHosts: options.AllowedHosts, Log: h.options.Logger,
	}
	return admin.Handler()
}

// ready gives no detail, as anyone may ask.
func (h *Host) ready() error {
	if h.closing.Err() != nil {
		return tier.ErrClosed
	}
	if h.jobs.InOutage() {
		return errcode.Add(database.ErrUnavailable)
	}
	if status := h.tiers.Status(h.workspace.Last().Manifest.Language); status.State != tier.StateReady {
		return plugin.Errorf(plugin.CodeUnavailable, "the app's tier is in the state %q; see `tierhost tiers list`", status.State)
	}
	return nil
}
