// Package runner takes a call from its request to its result.
package runner

import (
	"context"
	"encoding/hex"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/tierhost/tierhost/host-sdk/internal/app"
	"github.com/tierhost/tierhost/host-sdk/internal/broker"
	"github.com/tierhost/tierhost/host-sdk/internal/clip"
	"github.com/tierhost/tierhost/host-sdk/internal/config"
	"github.com/tierhost/tierhost/host-sdk/internal/registry"
	"github.com/tierhost/tierhost/host-sdk/internal/userfile"
	"github.com/tierhost/tierhost/plugin"
	"github.com/tierhost/tierhost/records/canon"
)

const (
	// DefaultMember calls when nobody is named.
	DefaultMember = "dev"
	systemMember  = "system"

	maxMessageBytes = 16 << 10
)

var memberName = regexp.MustCompile(`^[A-Za-z0-9._@-]{1,64}$`)

// A Request asks for a sync call.
type Request struct {
	Op, Member string
	Input      []byte // JSON; nil is null.
	// Detached lets the op finish if the caller goes away once it has its turn.
	Detached bool
}

// A Run is the outcome of a request.
type Run struct {
	ID         string // Empty if the request was refused before it became a run.
	Op, Member string
	Result     []byte
	Err        *plugin.Error
	Logs       string
	Duration   time.Duration
}

// A Runner runs the calls of one app.
type Runner struct {
	tiers   *registry.Registry
	broker  *broker.Broker
	observe func(Run)
	gate    gate

	aborted context.Context
	abort   context.CancelFunc
}

// New returns a runner that tells observe of each outcome, before the caller hears of it.
func New(workspace *app.Workspace, tiers *registry.Registry, calls *broker.Broker, observe func(Run)) *Runner {
	r := &Runner{tiers: tiers, broker: calls, observe: observe}
	r.gate.settings = func() *config.Settings { return workspace.Last().Settings }
	r.aborted, r.abort = context.WithCancel(context.Background())
	return r
}

// Invoke makes one call, on the app as it was when the request came.
func (r *Runner) Invoke(ctx context.Context, state *app.State, request Request) Run {
	start := time.Now()
	run := Run{Op: request.Op, Member: request.Member}
	input, err := admit(state, request)
	if err == nil {
		run.ID = newRunID()
		if err = r.gate.enter(ctx); err == nil {
			defer r.gate.leave()
			if request.Detached {
				ctx = context.WithoutCancel(ctx)
			}
			err = r.execute(ctx, state, &run, input)
		}
	}
	if run.Err, run.Duration = plugin.AsError(err), time.Since(start); err != nil {
		run.Result, run.Err.Message = nil, clip.Text(run.Err.Message, maxMessageBytes)
	}
	r.observe(run)
	return run
}

// newRunID makes ids that sort by time.
func newRunID() string {
	id := uuid.Must(uuid.NewV7())
	return "run_" + hex.EncodeToString(id[:])
}

// admit checks a request, and returns its input in canonical form.
func admit(state *app.State, request Request) ([]byte, error) {
	op, limits := state.Manifest.Ops[request.Op], &state.Settings.Limits
	switch {
	case !memberName.MatchString(request.Member):
		return nil, plugin.Errorf(plugin.CodeBadRequest, "the member %.70q is not 1 to 64 letters, digits and ._@-", request.Member)
	case request.Member == systemMember:
		return nil, plugin.Errorf(plugin.CodeForbidden, "the member %q is the app's own; call as another", systemMember)
	case op == nil:
		return nil, plugin.Errorf(plugin.CodeNotFound, "%s declares no op %.70q; %s",
			app.ManifestName, request.Op, userfile.Suggest(request.Op, slices.Collect(maps.Keys(state.Manifest.Ops))))
	case op.Durable && state.Settings.Host.Parity:
		return nil, plugin.Errorf(plugin.CodeForbidden, "the hosted platform has no durable ops, and parity is on")
	case op.BackgroundOnly || op.Durable:
		return nil, plugin.Errorf(plugin.CodeBadRequest, "the op %q runs only in the background, and cannot be called", request.Op)
	case request.Input == nil:
		request.Input = []byte("null")
	}
	return checkValue("input", request.Input, op.Input, limits, plugin.CodeBadRequest)
}

// checkValue checks an input or a result. All but its size is the fault that code names.
func checkValue(name string, value []byte, schema *app.Schema, limits *config.Limits, code plugin.Code) ([]byte, error) {
	value, err := canon.Normalize(value, limits.JSONDepth)
	if err != nil {
		return nil, plugin.Errorf(code, "the %s is refused as JSON: %v", name, err)
	}
	if int64(len(value)) > limits.BodyBytes {
		return nil, plugin.Errorf(plugin.CodePayloadTooLarge, "the %s is %d bytes and limits.body_bytes is %d; make it smaller, or raise the limit in plugin.toml",
			name, len(value), limits.BodyBytes)
	}
	if err := schema.Check(name, value); err != nil {
		return nil, plugin.Errorf(code, "the %s does not fit the op's schema: %v", name, err)
	}
	return value, nil
}

func (r *Runner) execute(ctx context.Context, state *app.State, run *Run, input []byte) error {
	if state.Program.Err != nil {
		return state.Program.Err
	}
	op, limits := state.Manifest.Ops[run.Op], &state.Settings.Limits
	limit, key := limits.SyncOpTimeout, "limits.sync_op_timeout_ms in plugin.toml"
	if op.Timeout > 0 && op.Timeout < limit {
		limit, key = op.Timeout, "its timeout_ms in "+app.ManifestName
	}
	e := &execution{
		Session: r.broker.Open(broker.Authority{RunID: run.ID, Op: run.Op, Member: run.Member, Manifest: state.Manifest, Settings: state.Settings}),
		logs:    clip.New(limits.LogBytes),
		limit:   limit.Duration(),
		readyBy: time.Now().Add(maxProcessWait),
		overtime: func() error {
			return plugin.Errorf(plugin.CodeDeadlineExceeded, "the op did not return within %d ms; make it quicker, or raise %s", limit, key)
		},
	}
	// The deadline is the tier's bound on the whole. The clock in e comes first.
	ctx, stop := context.WithDeadline(ctx, e.readyBy.Add(e.limit+time.Second))
	defer stop()
	ctx, e.cancel = context.WithCancelCause(ctx)
	defer context.AfterFunc(r.aborted, func() { e.cancel(registry.ErrClosed) })()
	e.Waiting(true)
	defer e.end()

	lease, err := r.tiers.Acquire(ctx, state.Manifest.Language, registry.Source{Program: state.Program, Parity: state.Settings.Host.Parity})
	if err != nil {
		return err
	}
	defer lease.Release()
	e.Waiting(false)
	result, err := lease.Run(ctx, plugin.Call{
		Kind:  plugin.KindOp,
		Op:    run.Op,
		Input: input,
		// Neither a member nor a run id needs escaping.
		Context: fmt.Appendf(nil, `{"cause":{"kind":"call"},"installation_id":"dev-%s","run_id":"%s","trigger":"sync","user_id":"%[1]s"}`, run.Member, run.ID),

		MaxMessageBytes: int(config.WireBytes(max(limits.BodyBytes, limits.RecordDocBytes, limits.CapsuleFileBytes, limits.CollectPayloadBytes))),
	}, e)
	if run.Logs = e.logs.String(); err != nil {
		return err
	}
	run.Result, err = checkValue("result", result, op.Output, limits, plugin.CodeUpstreamFailed)
	return err
}

// Load counts the calls that are running and those that wait for their turn.
func (r *Runner) Load() (running, queued int) {
	r.gate.mu.Lock()
	defer r.gate.mu.Unlock()
	return r.gate.running, len(r.gate.queue)
}

// Refresh admits the waiting calls that newly raised limits have room for.
func (r *Runner) Refresh() { r.gate.update(func() {}) }

// Drain refuses new and waiting calls, and returns once the running ones are
// over. When ctx ends it cuts them short.
func (r *Runner) Drain(ctx context.Context) {
	r.gate.update(func() { r.gate.closed = true })
	defer context.AfterFunc(ctx, r.abort)()
	r.gate.inside.Wait()
}
