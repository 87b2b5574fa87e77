package admin

import (
	"github.com/tierhost/tierhost/host-sdk/api"
	"github.com/tierhost/tierhost/host-sdk/internal/base/errcode"
)

// errSecretNotString replaces the usual message, which would quote the secret.
var errSecretNotString = errcode.BadRequest("value must be a string")

func (a *admin) listSecrets(*request) (any, error) { return a.service.Secrets() }

func (a *admin) setSecret(r *request) (any, error) {
	var body api.SetSecretRequest
	if err := a.decode(r, stringField("value", &body.Value).withError(errSecretNotString)); err != nil {
		return nil, err
	}
	return empty, a.service.SetSecret(r.Context(), r.PathValue("name"), body)
}

func (a *admin) deleteSecret(r *request) (any, error) {
	return empty, a.service.DeleteSecret(r.Context(), r.PathValue("name"))
}
