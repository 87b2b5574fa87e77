package hostsdk

import (
	"cmp"
	"crypto/rand"
	"net/url"

	"github.com/tierhost/tierhost/host-sdk/internal/server"
)

// ListenOptions say where [Host.Listen] serves.
type ListenOptions struct {
	// Address and AdminAddress are host:port. They default to listen and admin_listen in the settings.
	// Port 0 picks a free port.
	Address, AdminAddress string
	// AllowRemote allows addresses other than loopback.
	AllowRemote bool
	// DoorToken is the token that calls need if Address is not loopback. The default is random.
	// On loopback the door needs no token, and this is ignored.
	DoorToken string
	// Proxy is as in [DoorOptions].
	Proxy *url.URL
}

// Listeners serve a host's door and admin API on ports of their own.
type Listeners struct {
	URL, AdminURL string
	DoorToken     string // Empty if the door needs none.

	sockets *server.Listeners
}

// Listen serves the door and the admin API in the background, as the tierhost command does. An address that cannot
// be used is a bad_request error.
//
// [Host.Close] closes them, after the running calls have ended.
func (h *Host) Listen(options ListenOptions) (*Listeners, error) {
	doorAddress, adminAddress := h.Addresses()
	sockets, err := h.server.Listen(server.Addresses{
		Door:        cmp.Or(options.Address, doorAddress),
		Admin:       cmp.Or(options.AdminAddress, adminAddress),
		AllowRemote: options.AllowRemote,
	})
	if err != nil {
		return nil, err
	}
	l := &Listeners{URL: sockets.DoorURL(), AdminURL: sockets.AdminURL(), sockets: sockets}
	h.service.SetDoorURL(l.URL)
	if sockets.DoorIsRemote() {
		l.DoorToken = cmp.Or(options.DoorToken, rand.Text())
		h.options.Logger.Warn("other machines can reach the app, and whoever has the door token can call as any member")
	}
	door := h.Door(DoorOptions{Token: l.DoorToken, Proxy: options.Proxy})
	sockets.Serve(door, h.Admin(AdminOptions{}), h.options.Logger)
	return l, nil
}

// Failed delivers the error of the first socket that stops accepting connections before Close.
func (l *Listeners) Failed() <-chan error { return l.sockets.Failed() }

// Close frees the ports. Each listener first waits up to 2 seconds for answers that are being sent.
func (l *Listeners) Close() { l.sockets.Close() }
