package admin

import "github.com/tierhost/tierhost/host-sdk/api"

func (a *admin) listConnections(*request) (any, error) { return a.service.Connections() }

func (a *admin) connect(r *request) (any, error) {
	var body api.ConnectRequest
	if err := a.decode(r, stringField("member", &body.Member)); err != nil {
		return nil, err
	}
	return a.service.Connect(r.Context(), body)
}

func (a *admin) disconnect(r *request) (any, error) {
	return empty, a.service.Disconnect(r.Context(), r.PathValue("name"), r.query("member"))
}
