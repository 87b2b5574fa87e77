package web

import (
	"net/http"
	"strings"

	"github.com/tierhost/tierhost/host-sdk/internal/app"
)

// hookOf gives the op whose webhook a request is for, or nil.
func hookOf(r *http.Request, state *app.State) (op string, hook *app.Webhook) {
	op, isHook := strings.CutPrefix(r.URL.Path, "/hooks/")
	if declared := state.Manifest.Ops[op]; isHook && declared != nil {
		return op, declared.Webhook
	}
	return "", nil
}

func (d *Door) deliver(w http.ResponseWriter, r *http.Request, state *app.State, op string) error {
	if r.Method != http.MethodPost {
		return wrongMethod(w, r, http.MethodPost)
	}
	return d.Bodies.with(w, r, &state.Settings.Limits, func(body []byte) error {
		if err := d.Jobs.VerifyDelivery(state.Manifest.Ops[op].Webhook, r.Header, body); err != nil {
			return err
		}
		if err := checkJSONType(r); err != nil {
			return err
		}
		id, err := d.Jobs.Deliver(r.Context(), state, op, r.Header, append([]byte{}, body...))
		if err != nil {
			return err
		}
		return writeJSON(w, http.StatusAccepted, map[string]string{"id": id})
	})
}
