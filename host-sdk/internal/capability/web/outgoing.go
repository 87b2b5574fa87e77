package web

import (
	"context"
	"net/http"

	"github.com/tierhost/tierhost/host-sdk/internal/app/egress"
	"github.com/tierhost/tierhost/host-sdk/internal/broker"
	"github.com/tierhost/tierhost/host-sdk/internal/secret"
)

// An Outgoing is a request that the host makes for another capability, which keeps its own record of it.
// The connection's rules for writes do not apply.
type Outgoing struct{ x *exchange }

// Prepare finds the credential for a request, or says why it cannot be sent now.
func (w *Web) Prepare(ctx context.Context, call *broker.Call, connection *egress.Connection) (Outgoing, error) {
	x := &exchange{
		sender: senderOf(call), web: w, connection: connection, secrets: w.accounts.Secrets.RecentSnapshot(call.Began),
	}
	return Outgoing{x}, x.prepare(ctx)
}

// Send sends the request once. The caller closes the body, and masks what it takes from the response or the error.
func (o Outgoing) Send(ctx context.Context, message egress.Message) (*http.Response, error) {
	o.x.message = message
	return o.x.open(ctx, "")
}

// MayHaveArrived reports whether the service can have received the request.
func (o Outgoing) MayHaveArrived() bool { return o.x.sends.Load() > 0 }

// Masker finds the app's secrets, and the credential that was sent.
func (o Outgoing) Masker() secret.Masker { return o.x.masker }
