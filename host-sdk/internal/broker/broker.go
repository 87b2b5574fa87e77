// Package broker dispatches an op's host calls. It applies the rules that all calls share: the rate
// limit, parity, the timeout, and that a durable op calls only from a step. What each call does is up
// to its package under internal/capability.
package broker

import (
	"context"
	"fmt"
	"time"

	"github.com/tierhost/tierhost/host-sdk/internal/app"
	"github.com/tierhost/tierhost/host-sdk/internal/app/config"
	"github.com/tierhost/tierhost/host-sdk/internal/base/jsonobject"
	"github.com/tierhost/tierhost/host-sdk/internal/base/userfile"
	"github.com/tierhost/tierhost/host-sdk/internal/broker/reads"
	"github.com/tierhost/tierhost/host-sdk/internal/effect"
	"github.com/tierhost/tierhost/plugin"
	"github.com/tierhost/tierhost/records/canon"
	"github.com/tierhost/tierhost/records/database"
)

// A Handler implements one host call.
type Handler struct {
	// Name is the one that harnesses use, such as "records_get".
	Name string
	// Serve returns the answer as canonical JSON. It may run for several calls of one run at once.
	Serve func(ctx context.Context, call *Call) ([]byte, error)
	// ExtraDepth is for a call whose arguments hold the op's own value more than one level down.
	// Those levels do not count towards limits.json_depth.
	ExtraDepth int
	// Summarize, if set, returns the arguments that a run's record keeps and that a replay compares. It leaves out
	// what differs between two runs that make the same call.
	Summarize func(args jsonobject.Object) jsonobject.Object
	// Unrecorded is for a call that tells the op nothing about the data, such as a harness's question about the
	// manifest. It is not counted, recorded or replayed, and needs no step.
	Unrecorded bool
	// Uncounted is for a call that ends what a counted one began, and that the rate limit must not refuse.
	Uncounted bool
	// ReadOnly lets a live op make the call. The handler must get at the data through [Call.Read].
	ReadOnly bool
	// ReadsOutside lets an op that is read_only make the call, though not one that is live. If the call can also
	// write, the handler must use [Call.CheckMayWrite].
	ReadsOutside bool
	// CallsModel gives the call limits.model_timeout_ms in place of the usual timeout.
	CallsModel bool
	// InTransaction lets the function of a transaction make the call.
	InTransaction bool
}

// A Broker serves the runs of one app.
type Broker struct {
	now      func() time.Time
	handlers map[string]Handler
	// Replay, if set, is asked for the recording that answers a run's calls in place of the handlers.
	// It returns nil for none.
	Replay func() Recording
}

// A Recording answers a host call from the record of an earlier run. step is a [Step]'s label, or "".
type Recording func(step string, call *Call) ([]byte, error)

// New returns a broker with no handlers.
func New(now func() time.Time) *Broker { return &Broker{now: now, handlers: map[string]Handler{}} }

// Register adds handlers. Call it before any session is opened.
func (b *Broker) Register(handlers ...Handler) {
	for _, h := range handlers {
		if _, taken := b.handlers[h.Name]; taken || isJournalCall(h.Name) {
			panic("two host calls are named " + h.Name)
		}
		b.handlers[h.Name] = h
	}
}

// A Caller is who a run acts as, and what it may do. It comes from the host, so an op cannot widen it.
type Caller struct {
	RunID, Op, Member string
	Manifest          *app.Manifest
	Settings          *config.Settings
	Background        bool
	Began             time.Time         // When the run's current process was asked for.
	TimeLimit         time.Duration     // Of that process.
	Depth             int               // The length of the chain of events that led to the run.
	Tracker           *reads.Tracker    // nil unless the run's result is being watched.
	Log               func(text []byte) // Adds to the run's logs.
}

func (c *Caller) op() *app.Op { return c.Manifest.Ops[c.Op] }

// A Call is one host call, as its handler sees it.
type Call struct {
	*Caller
	Name string
	Args jsonobject.Object
	// Recorded is Args as the run's record has them. See [Handler.Summarize].
	Recorded jsonobject.Object

	skipped bool
	session *Session
	effects effect.Scope
	stream  *stream // nil unless the op takes the answer in pieces.
}

// Now is the time on the app's clock.
func (c *Call) Now() time.Time { return c.session.broker.now() }

// CheckMayWrite refuses an op that may only read.
func (c *Call) CheckMayWrite() error {
	if !c.op().ReadOnly {
		return nil
	}
	return plugin.Errorf(plugin.CodeForbidden,
		"the op %q is read_only, and this call could change something; make it from another op, or remove read_only", c.Op)
}

// Step returns the attempt that the call comes from, or nil.
func (c *Call) Step() Step {
	step, _ := c.effects.(Step)
	return step
}

// Begin is [effect.Scope.Begin] for the call's step or run.
func (c *Call) Begin(ctx context.Context, admit func(database.Tx) error) (end func(), err error) {
	return c.effects.Begin(ctx, admit)
}

// FailRun is [Journal.Fail]. The run must be durable.
func (c *Call) FailRun(reason *plugin.Error) error { return c.session.journal.Fail(reason) }

// NoteSkip records that a concurrency limit has kept the call from starting a run.
func (c *Call) NoteSkip() { c.skipped = true }

// Perform makes an effect happen once for the call's step or run.
func (c *Call) Perform(ctx context.Context, e *effect.Effect) ([]byte, error) {
	return effect.Perform(ctx, c.effects, e, c.Now())
}

// Once is [Call.Perform] for an effect inside the database. See [effect.Effect] for its name.
func (c *Call) Once(ctx context.Context, name string, apply func(database.Tx) ([]byte, error)) ([]byte, error) {
	return c.Perform(ctx, &effect.Effect{Name: name, Apply: apply})
}

// Reserve names an effect of some kind that is performed a while after it begins, so that its place in its step does
// not depend on when or whether others are. recorded is its answer if an earlier attempt has performed it.
func (c *Call) Reserve(kind string) (name string, recorded []byte) {
	if step := c.Step(); step != nil {
		return step.Reserve(kind)
	}
	return kind, nil
}

// Read makes the call's one read, and has it tracked if the run's result is being watched.
func (c *Call) Read(ctx context.Context, db *database.DB, read reads.Read) ([]byte, error) {
	if c.Tracker == nil {
		return read.Do(ctx, db)
	}
	return c.Tracker.Read(ctx, db, c.Name+string(c.Args), read)
}

// Target names an effect by the call and by the arguments that say what it is aimed at.
// Journals store these names, so their form cannot change.
func (c *Call) Target(arguments ...string) string {
	name := c.Name
	for _, argument := range arguments {
		if value := c.Args.Value(argument); !canon.IsNull(value) {
			name += fmt.Sprintf(" %.210s", value)
		}
	}
	return name
}

// InStep reports whether the call comes from a step or an undo of a durable op.
func (c *Call) InStep() bool { return c.session.journal != nil }

// Send passes a piece of the answer to the op, as JSON. It blocks while the op is not reading.
// If the op asked for the final answer only, the piece is dropped.
func (c *Call) Send(piece []byte) error {
	if c.stream == nil {
		return nil
	}
	return c.stream.send(piece)
}

// KeepAlive restarts the timeout of a streamed call whose handler has made progress, but has no piece to send yet.
func (c *Call) KeepAlive() {
	if c.stream != nil {
		c.stream.keepAlive()
	}
}

// Streams reports whether the op takes the answer in pieces.
func (c *Call) Streams() bool { return c.stream != nil }

// Undeclared returns the error for something that the manifest does not grant. where is its key there.
func Undeclared(what, name, where string, declared []string) error {
	fix := "add it there"
	if nearest := userfile.Nearest(name, declared); nearest != "" {
		fix += fmt.Sprintf(", or use %q", nearest)
	}
	return plugin.Errorf(plugin.CodeForbidden, "the %s %.200q is not in %s of %s; %s",
		what, name, where, app.ManifestName, fix)
}
