package web

import (
	"errors"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/tierhost/tierhost/host-sdk/internal/app"
	"github.com/tierhost/tierhost/host-sdk/internal/app/datadir"
	"github.com/tierhost/tierhost/host-sdk/internal/base/jsonobject"
	"github.com/tierhost/tierhost/host-sdk/internal/jobs"
	"github.com/tierhost/tierhost/host-sdk/internal/runner"
	"github.com/tierhost/tierhost/plugin"
)

const (
	opPrefix     = "/_terminus/server/"
	memberHeader = "X-Tierhost-Member"
	runHeader    = "X-Tierhost-Run"
)

// A Door is the app listener's handler.
type Door struct {
	Workspace *app.Workspace
	Runner    *runner.Runner
	Jobs      *jobs.Engine
	Bodies    Bodies

	Token        string // If set, calls need it, and any Host will do.
	AllowedHosts []string
	Member       func(*http.Request) (string, error) // nil reads the member header.
	Fallback     http.Handler                        // For what is not a call; nil serves static_dir.
}

func (d *Door) ServeHTTP(w http.ResponseWriter, r *http.Request) { endpoint(d.serve).ServeHTTP(w, r) }

func (d *Door) serve(w http.ResponseWriter, r *http.Request) error {
	state := d.Workspace.Last()
	if r.Method == http.MethodPost {
		state = d.Workspace.Current()
	}
	settings := state.Settings
	hookOp, hook := hookOf(r, state)
	if hook != nil && hook.Secret != "" {
		return d.deliver(w, r, state, hookOp) // Its signature is its token, whatever tunnel it came through.
	}
	allowed := slices.Concat(settings.Host.AllowedHosts, d.AllowedHosts)
	// A page that has pointed its own name at this address has no token.
	if d.Token == "" && !isAllowed(r.Host, allowed) {
		return refuseHeader("Host", r.Host)
	}
	if hasOrigin(r) && !isAllowed(originHost(r), allowed) && !isSameOrigin(r) {
		return refuseHeader("Origin", r.Header.Get("Origin"))
	}
	op, isCall := strings.CutPrefix(r.URL.Path, opPrefix)
	switch {
	case !isCall && hook == nil:
		return d.servePage(w, r, state)
	case allowCrossOrigin(w, r):
		return nil
	case d.Token != "" && !hasBearer(r, d.Token):
		return plugin.Errorf(plugin.CodeUnauthorized, "this door needs its token; send it as Authorization: Bearer TOKEN")
	case hook != nil:
		return d.deliver(w, r, state, hookOp)
	case r.Method != http.MethodPost:
		return wrongMethod(w, r, http.MethodPost)
	}
	return d.call(w, r, state, op)
}

func (d *Door) servePage(w http.ResponseWriter, r *http.Request, state *app.State) error {
	switch dataDir := d.Workspace.DataDir; {
	case d.Fallback == nil && state.Release.Static != nil:
		return serveReleased(w, r, state.Release.Static)
	case d.Fallback == nil:
		return serveStatic(w, r, state.Settings.Host.StaticDir, dataDir)
	// A dev server trusts its callers with the project's files, the data directory among them.
	case d.Token != "" && !d.admitsPage(w, r):
		return plugin.Errorf(plugin.CodeUnauthorized, "this door needs its token; send it as Authorization: Bearer TOKEN, or open /?door_token=TOKEN once")
	case strings.Contains(strings.ToLower(r.URL.Path)+"/", "/"+datadir.Name+"/") || strings.Contains(r.URL.Path+"/", dataDir+"/"):
		return notFound(w, r)
	}
	d.Fallback.ServeHTTP(w, r)
	return nil
}

// admitsPage takes the token in a form that a browser can send too. The cookie opens pages, never calls.
func (d *Door) admitsPage(w http.ResponseWriter, r *http.Request) bool {
	name := cookieName(r) + "_door"
	if query := r.URL.Query(); sameToken(query.Get("door_token"), d.Token) {
		setTokenCookie(w, r, name, d.Token)
		query.Del("door_token")
		r.URL.RawQuery = query.Encode()
		return true
	}
	return hasBearer(r, d.Token) || hasTokenCookie(r, name, d.Token)
}

// allowCrossOrigin lets a page that has passed the checks read the answer. It reports whether it has answered a preflight.
func allowCrossOrigin(w http.ResponseWriter, r *http.Request) bool {
	header := w.Header()
	if header.Add("Vary", "Origin"); !hasOrigin(r) {
		return false
	}
	header.Set("Access-Control-Allow-Origin", r.Header.Get("Origin"))
	header.Set("Access-Control-Expose-Headers", runHeader)
	if r.Method != http.MethodOptions {
		return false
	}
	header.Set("Access-Control-Allow-Methods", http.MethodPost)
	header.Set("Access-Control-Allow-Headers", "Authorization, Content-Type, "+memberHeader)
	if asked := r.Header.Get("Access-Control-Request-Headers"); asked != "" {
		header.Set("Access-Control-Allow-Headers", header.Get("Access-Control-Allow-Headers")+", "+asked)
	}
	header.Set("Access-Control-Max-Age", "600")
	w.WriteHeader(http.StatusNoContent)
	return true
}

func (d *Door) call(w http.ResponseWriter, r *http.Request, state *app.State, op string) error {
	member, err := d.member(r)
	if err != nil {
		return err
	}
	return d.Bodies.withObject(w, r, &state.Settings.Limits, []string{"input"}, func(body jsonobject.Object) error {
		return writeRun(w, d.Runner.Invoke(r.Context(), state, runner.Request{Op: op, Member: member, Input: body.Value("input"), Detached: true}))
	})
}

func writeRun(w http.ResponseWriter, run runner.Run) error {
	if run.ID != "" {
		w.Header().Set(runHeader, run.ID)
	}
	if run.Err != nil {
		return run.Err
	}
	// An embedder's writer may have no deadlines.
	_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(transferTimeout))
	writeBody(w, http.StatusOK, slices.Concat([]byte(`{"result":`), run.Result, []byte("}")))
	return nil
}

func (d *Door) member(r *http.Request) (string, error) {
	if d.Member == nil {
		if named := r.Header.Values(memberHeader); len(named) > 0 {
			return strings.Join(named, ","), nil // Two are then refused as one bad name.
		}
		return runner.DefaultMember, nil
	}
	member, err := d.Member(r)
	if _, coded := errors.AsType[*plugin.Error](err); err != nil && !coded {
		err = plugin.Errorf(plugin.CodeUnauthorized, "%v", err)
	}
	return member, err
}
