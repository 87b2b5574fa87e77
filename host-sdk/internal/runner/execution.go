package runner

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tierhost/tierhost/host-sdk/internal/app"
	"github.com/tierhost/tierhost/host-sdk/internal/app/config"
	"github.com/tierhost/tierhost/host-sdk/internal/base/clip"
	"github.com/tierhost/tierhost/host-sdk/internal/broker"
	"github.com/tierhost/tierhost/host-sdk/internal/parity"
	"github.com/tierhost/tierhost/host-sdk/internal/run/history"
	"github.com/tierhost/tierhost/host-sdk/internal/tier"
	"github.com/tierhost/tierhost/plugin"
	"github.com/tierhost/tierhost/records/database"
	"github.com/tierhost/tierhost/records/runs"
)

const (
	// maxProcessWait bounds the wait for a tier to start, to load the program and to have a process free.
	maxProcessWait  = 30 * time.Second
	maxMessageBytes = 16 << 10
)

var errNoProcess = plugin.Errorf(plugin.CodeUnavailable, "no process was ready for the call within %v; see `tierhost tiers list`", maxProcessWait)

// An Execution is one process of a run.
type Execution struct {
	Run        *runs.Run // Its TierGeneration is set once the call is made.
	Version    app.Version
	Settings   *config.Settings
	Input      []byte
	Journal    broker.Journal // nil unless the op is durable.
	Transcript *history.Transcript
	// Guard, if not nil, can refuse any write that a host call makes.
	Guard func(database.Tx) error
	Echo  *clip.Buffer // If not nil, it gets what the op prints too.
}

// An Executor runs ops in their tier, with the broker behind them.
type Executor struct {
	Tiers    *tier.Registry
	Broker   *broker.Broker
	Debugger *Debugger // nil unless its calls are debugged.
}

// Execute runs an op once, and returns its checked result.
func (x *Executor) Execute(ctx context.Context, e Execution) ([]byte, *plugin.Error) {
	result, err := x.execute(ctx, e)
	coded := plugin.AsError(err)
	if coded != nil {
		result, coded.Message = nil, clip.Text(x.Broker.Masks.Text(coded.Message), maxMessageBytes)
	}
	return result, coded
}

func (x *Executor) execute(ctx context.Context, e Execution) ([]byte, error) {
	run, manifest, limits := e.Run, e.Version.Manifest, &e.Settings.Limits
	if e.Version.Program.Err != nil {
		return nil, e.Version.Program.Err
	}
	op, background := manifest.Ops[run.Op], run.Trigger == runs.Background
	h := &host{Execution: e, readyBy: time.Now().Add(maxProcessWait), session: x.Broker.Open(broker.Authority{
		RunID: run.ID, Op: run.Op, Member: run.Member, Manifest: manifest, Settings: e.Settings, Background: background, Depth: run.Depth, Journal: e.Journal,
	})}
	h.limit, h.limitKey = timeLimit(op, e.Settings, background)
	source := tier.Source{Program: e.Version.Program, Parity: parity.Of(e.Settings).RestrictsProgram()}
	if h.debugger = x.Debugger; h.debugger != nil {
		h.limit, source.Debug = debugLimit, h.debugger.Address
	}
	// The deadline is the tier's bound on the whole. The clock in h comes first.
	ctx, stop := context.WithDeadline(ctx, h.readyBy.Add(h.limit.Duration()+time.Second))
	defer stop()
	ctx, h.cancel = context.WithCancelCause(ctx)
	h.Waiting(true)
	defer h.end()

	lease, err := x.Tiers.Acquire(ctx, manifest.Language, source)
	if err != nil {
		return nil, err
	}
	defer lease.Release()
	if h.debugger != nil {
		if err := h.debugger.announce(lease); err != nil {
			return nil, err
		}
	}
	run.TierGeneration = lease.Generation()
	h.Waiting(false)
	result, err := lease.Run(ctx, plugin.Call{
		Kind: plugin.KindOp, Op: run.Op, Input: e.Input, Background: background, Durable: run.Durable,
		// Neither a member nor a run id needs escaping.
		Context: fmt.Appendf(nil, `{"cause":%s,"installation_id":"dev-%s","run_id":"%s","trigger":"%s","user_id":"%[2]s"}`, run.Cause, run.Member, run.ID, run.Trigger),

		MaxMessageBytes: int(config.WireBytes(max(limits.BodyBytes, limits.RecordDocBytes, limits.CapsuleFileBytes, limits.CollectPayloadBytes))),
	}, h)
	if failure := plugin.AsError(err); failure != nil && h.outage.Load() && failure.Code == plugin.CodeUpstreamFailed {
		return nil, plugin.Errorf(plugin.CodeUnavailable, "%s", failure.Message)
	}
	if err != nil {
		return nil, err
	}
	return CheckValue("result", result, op.Output, limits, plugin.CodeUpstreamFailed)
}

// host is the plugin.Host of an execution. It keeps the op's clock, which does
// not run while the call waits for a process: that is not the op's doing.
type host struct {
	Execution
	session  *broker.Session
	debugger *Debugger

	cancel   context.CancelCauseFunc
	limit    config.Millis
	limitKey string
	readyBy  time.Time

	outage atomic.Bool // Whether a host call has found the database unavailable.

	mu    sync.Mutex
	timer *time.Timer
}

func (h *host) Call(ctx context.Context, name string, args []byte) ([]byte, error) {
	if name == debugInput && h.debugger != nil {
		return h.debugger.readLine(), nil
	}
	if h.Guard != nil {
		ctx = database.WithGuard(ctx, h.Guard)
	}
	start := time.Now()
	answer, err := h.session.Call(ctx, name, args)
	if err != nil {
		answer = nil
	}
	if errors.Is(err, database.ErrUnavailable) {
		// It is no fault of a step, and must not use up its attempts.
		if h.outage.Store(true); h.Journal != nil {
			h.cancel(err)
		}
	}
	if !slices.Contains(broker.JournalCalls, name) {
		h.Transcript.AddCall(name, args, answer, err, start)
	}
	return answer, err
}

func (h *host) Log(text []byte) {
	if _, _ = h.Transcript.Logs.Write(text); h.Echo != nil {
		_, _ = h.Echo.Write(text)
	}
	if h.debugger != nil {
		_, _ = h.debugger.Output.Write(text)
	}
}

func (h *host) Waiting(waiting bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.timer != nil {
		h.timer.Stop()
	}
	if waiting {
		h.timer = time.AfterFunc(time.Until(h.readyBy), func() { h.cancel(errNoProcess) })
		return
	}
	h.timer = time.AfterFunc(h.limit.Duration(), func() {
		h.cancel(plugin.Errorf(plugin.CodeDeadlineExceeded, "the op did not return within %d ms; make it quicker, or raise %s", h.limit, h.limitKey))
	})
}

func (h *host) end() {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.timer.Stop()
	h.cancel(nil)
}
