package door

import (
	"net/http"
	"slices"
	"strings"

	"github.com/tierhost/tierhost/host-sdk/internal/app"
	"github.com/tierhost/tierhost/host-sdk/internal/transport/httpx"
	"github.com/tierhost/tierhost/plugin"
)

var errNoToken = plugin.Errorf(plugin.CodeUnauthorized,
	"this door needs its token; send it as Authorization: Bearer TOKEN")

// guarded applies the door's rules to a request, and answers a preflight itself.
func (d *door) guarded(w http.ResponseWriter, r *http.Request, state *app.State, serve func() error) error {
	if err := d.checkHostAndOrigin(r, state); err != nil {
		return err
	}
	allowOrigin(w, r)
	switch {
	case r.Method == http.MethodOptions && httpx.HasOrigin(r):
		answerPreflight(w, r)
		return nil
	case d.config.Token != "" && !httpx.HasBearer(r, d.config.Token):
		return errNoToken
	}
	return serve()
}

// forMember is guarded for a POST that acts for the calling member.
func (d *door) forMember(w http.ResponseWriter, r *http.Request, state *app.State, serve func(member string) error) error {
	return d.guarded(w, r, state, func() error {
		if r.Method != http.MethodPost {
			return httpx.WrongMethod(w, r, http.MethodPost)
		}
		member, err := d.member(r)
		if err != nil {
			return err
		}
		return serve(member)
	})
}

// checkHostAndOrigin refuses requests that another site's page may have made.
//
// [http.CrossOriginProtection] cannot express this rule. It trusts only exact origins, while the door accepts every
// loopback port and the wildcards in allowed_hosts. It also lets every GET and preflight through.
func (d *door) checkHostAndOrigin(r *http.Request, state *app.State) error {
	allowed := slices.Concat(state.Settings.Host.AllowedHosts, d.config.AllowedHosts)
	// Checking Host prevents DNS rebinding. A token does that too, because the attacker's page does not have it.
	if d.config.Token == "" && !httpx.IsAllowed(r.Host, allowed) {
		return httpx.NotAllowed("Host", r.Host)
	}
	if httpx.HasForeignOrigin(r) && !httpx.IsAllowed(httpx.OriginHost(r), allowed) {
		return httpx.NotAllowed("Origin", r.Header.Get("Origin"))
	}
	origin := httpx.OriginHost(r)
	if d.isOtherApp(origin, r.Host) && !slices.Contains(allowed, httpx.Hostname(origin)) && !slices.Contains(allowed, origin) {
		return plugin.Errorf(plugin.CodeForbidden,
			"the Origin %.200q is another app's; to let its pages call, add its whole name to allowed_hosts under [host] in plugin.toml", origin)
	}
	return nil
}

// isOtherApp finds the pages of the host's other apps, which would otherwise pass as loopback or under a wildcard.
func (d *door) isOtherApp(origin, host string) bool {
	if d.config.IsApp == nil || origin == "" {
		return false
	}
	label, domain, _ := strings.Cut(httpx.Hostname(origin), ".")
	ownLabel, ownDomain, _ := strings.Cut(httpx.Hostname(host), ".")
	isBeside := domain == ownDomain || httpx.IsLoopback(origin)
	return label != ownLabel && isBeside && d.config.IsApp(label)
}

// allowOrigin lets the page that made a request read the answer. The request must have passed checkHostAndOrigin.
func allowOrigin(w http.ResponseWriter, r *http.Request) {
	header := w.Header()
	header.Add("Vary", "Origin")
	if httpx.HasOrigin(r) {
		header.Set("Access-Control-Allow-Origin", r.Header.Get("Origin"))
		header.Set("Access-Control-Expose-Headers", runHeader)
	}
}

func answerPreflight(w http.ResponseWriter, r *http.Request) {
	allowedHeaders := "Authorization, Content-Type, " + memberHeader
	if requested := r.Header.Get("Access-Control-Request-Headers"); requested != "" {
		allowedHeaders += ", " + requested
	}
	header := w.Header()
	header.Set("Access-Control-Allow-Methods", http.MethodPost)
	header.Set("Access-Control-Allow-Headers", allowedHeaders)
	header.Set("Access-Control-Max-Age", "600")
	w.WriteHeader(http.StatusNoContent)
}
