package web

import (
	"bytes"
	"errors"
	"io"
	"mime"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/tierhost/tierhost/host-sdk/internal/app"
	"github.com/tierhost/tierhost/host-sdk/internal/config"
	"github.com/tierhost/tierhost/host-sdk/internal/runner"
	"github.com/tierhost/tierhost/plugin"
	"github.com/tierhost/tierhost/records/canon"
)

const (
	opPrefix     = "/_terminus/server/"
	memberHeader = "X-Tierhost-Member"
	runHeader    = "X-Tierhost-Run"

	// transferTimeout bounds a caller that trickles its request or does not read its answer.
	transferTimeout = 30 * time.Second
)

// A Door is the app listener's handler.
type Door struct {
	Workspace *app.Workspace
	Runner    *runner.Runner

	Token        string // If set, calls need it, and any Host will do.
	AllowedHosts []string
	Member       func(*http.Request) (string, error) // nil reads the member header.
	Fallback     http.Handler                        // For what is not a call; nil serves static_dir.
}

func (d *Door) ServeHTTP(w http.ResponseWriter, r *http.Request) { endpoint(d.serve).ServeHTTP(w, r) }

func (d *Door) serve(w http.ResponseWriter, r *http.Request) error {
	state := d.Workspace.Current()
	settings := state.Settings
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
	case !isCall && d.Fallback != nil:
		d.Fallback.ServeHTTP(w, r)
		return nil
	case !isCall:
		return serveStatic(w, r, settings.Host.StaticDir, d.Workspace.DataDir)
	case allowCrossOrigin(w, r):
		return nil
	case d.Token != "" && !hasBearer(r, d.Token):
		return plugin.Errorf(plugin.CodeUnauthorized, "this door needs its token; send it as Authorization: Bearer TOKEN")
	case r.Method != http.MethodPost:
		return wrongMethod(w, r, http.MethodPost)
	}
	return d.call(w, r, state, op)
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
	input, err := readInput(w, r, &state.Settings.Limits)
	if err != nil {
		return err
	}
	run := d.Runner.Invoke(r.Context(), state, runner.Request{Op: op, Member: member, Input: input, Detached: true})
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

func readInput(w http.ResponseWriter, r *http.Request, limits *config.Limits) ([]byte, error) {
	body, err := readBody(w, r, limits)
	if err != nil {
		return nil, err
	}
	const shape = `send {"input": VALUE}`
	if body, err = canon.Normalize(body, limits.JSONDepth+1); err != nil {
		return nil, plugin.Errorf(plugin.CodeBadRequest, "the body is refused as JSON: %v; %s", err, shape)
	}
	if canon.KindOf(body) != canon.KindObject {
		return nil, plugin.Errorf(plugin.CodeBadRequest, "the body is not an object; %s", shape)
	}
	var input []byte
	for name, value := range canon.Members(body) {
		if input = value; string(name) != "input" {
			return nil, plugin.Errorf(plugin.CodeBadRequest, "the body has the field %.70q; %s", name, shape)
		}
	}
	return input, nil
}

func readBody(w http.ResponseWriter, r *http.Request, limits *config.Limits) ([]byte, error) {
	contentType := r.Header.Get("Content-Type")
	if mediaType, _, err := mime.ParseMediaType(contentType); err != nil || mediaType != "application/json" {
		return nil, plugin.Errorf(plugin.CodeUnsupportedMediaType, "the Content-Type is %.100q; send application/json", contentType)
	}
	most := config.WireBytes(limits.BodyBytes)
	tooLarge := func() error {
		return plugin.Errorf(plugin.CodePayloadTooLarge, "the body is far over limits.body_bytes (%d); send less, or raise the limit in plugin.toml", limits.BodyBytes)
	}
	if r.ContentLength > most {
		return nil, tooLarge()
	}
	// An embedder's writer may have no deadlines.
	controller := http.NewResponseController(w)
	_ = controller.SetReadDeadline(time.Now().Add(transferTimeout))
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, most))
	if _, over := errors.AsType[*http.MaxBytesError](err); over {
		return nil, tooLarge()
	}
	if err != nil {
		return nil, plugin.Errorf(plugin.CodeBadRequest, "the body did not arrive whole: %v", err)
	}
	_ = controller.SetReadDeadline(time.Time{})
	return bytes.TrimPrefix(body, []byte("\uFEFF")), nil
}
