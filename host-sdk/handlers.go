package hostsdk

import (
	"net/http"
	"net/url"

	"github.com/tierhost/tierhost/host-sdk/client"
	"github.com/tierhost/tierhost/host-sdk/internal/transport/admin"
	"github.com/tierhost/tierhost/host-sdk/internal/transport/door"
)

// DoorOptions adapt the door to the server that it is mounted in.
type DoorOptions struct {
	// Member identifies the caller. The default trusts the X-Tierhost-Member header. An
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

// Door returns the handler of POST /_terminus/server/{op}, /hooks/{op} and everything under /_tierhost/, which
// serves static_dir at all other paths. To mount it under a prefix, use [http.StripPrefix]. Connect links and the
// links to blobs need public_url in the settings to say where it is mounted.
func (h *Host) Door(options DoorOptions) http.Handler { return h.door(options, nil) }

func (h *Host) door(options DoorOptions, isApp func(label string) bool) http.Handler {
	return door.New(h.service, door.Config{
		Token:        options.Token,
		AllowedHosts: options.AllowedHosts,
		Member:       options.Member,
		Proxy:        options.Proxy,
		IsApp:        isApp,
		Log:          h.options.Logger,
	})
}

// AdminOptions adapt the admin API to the server that it is mounted in.
type AdminOptions struct {
	// AllowedHosts add to allowed_hosts in the settings.
	AllowedHosts []string
}

// Admin returns the handler of the console, and of /api/... and /metrics, which require [Host.Token].
// To mount it under a prefix, use [http.StripPrefix].
func (h *Host) Admin(options AdminOptions) http.Handler {
	return admin.New(h.service, admin.Config{
		Token:        h.options.Token,
		AllowedHosts: options.AllowedHosts,
		Log:          h.options.Logger,
	})
}

// Client returns a client of this host's admin API. It works in process, and needs no listener.
func (h *Host) Client() *client.Client {
	return client.InProcess(h.Admin(AdminOptions{}), h.options.Token)
}
