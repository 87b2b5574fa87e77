// Package broker answers an op's host calls. It holds each run's authority, so
// nothing that an op sends can widen it.
package broker

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/tierhost/tierhost/host-sdk/internal/app"
	"github.com/tierhost/tierhost/host-sdk/internal/app/config"
	"github.com/tierhost/tierhost/host-sdk/internal/base/errcode"
	"github.com/tierhost/tierhost/host-sdk/internal/base/jsonobject"
	"github.com/tierhost/tierhost/host-sdk/internal/base/userfile"
	"github.com/tierhost/tierhost/host-sdk/internal/secret"
	"github.com/tierhost/tierhost/plugin"
	"github.com/tierhost/tierhost/records"
	"github.com/tierhost/tierhost/records/budget"
	"github.com/tierhost/tierhost/records/canon"
	"github.com/tierhost/tierhost/records/capsule"
	"github.com/tierhost/tierhost/records/database"
)

// parityCallBytes is the largest host call that the hosted platform carries.
const parityCallBytes = 266_240

// Parts are what a broker works with.
type Parts struct {
	DB    *database.DB
	Jobs  Jobs
	Masks *secret.Source
	Added map[string]AddedCall // The embedding host's own calls.
	Now   func() time.Time

	// For an app's tests, which may set either.
	Network  Network
	Recorded func() Recording
}

// A Network carries requests in place of the real one. For a fetch, template is empty.
type Network func(template string, params []byte) http.RoundTripper

// A Recording answers host calls in place of the broker. step is as from [Journal.StepOf].
type Recording func(step, name string, args []byte) ([]byte, error)

// A Broker serves the runs of one app.
type Broker struct {
	Parts
	records *records.Store
	capsule *capsule.Store
	budget  *budget.Store
}

// New returns a broker.
func New(parts Parts) *Broker {
	return &Broker{parts, records.NewStore(parts.DB), capsule.NewStore(parts.DB), budget.NewStore(parts.DB)}
}

// Authority is who a run acts as, and what it may do.
type Authority struct {
	RunID, Op, Member string
	Manifest          *app.Manifest
	Settings          *config.Settings
	Background        bool
	Depth             int     // Of the chain of events that led to the run.
	Journal           Journal // nil unless the op is durable.
}

// A Session answers the host calls of one execution.
type Session struct {
	*Broker
	Authority
	limits *config.Limits

	mu          sync.Mutex // An honest tier makes one call at a time; this is for any other.
	windowStart time.Time
	calls       int // Since windowStart.
	capsuleRead int64
	writes      int // Outside a durable op.
}

// Open starts an execution.
func (b *Broker) Open(authority Authority) *Session {
	return &Session{Broker: b, Authority: authority, limits: &authority.Settings.Limits}
}

// A handler answers one kind of call, with canonical JSON.
type handler struct {
	answer func(*Session, context.Context, jsonobject.Object) ([]byte, error)
	// nesting is how deep in the arguments the op's own value lies.
	nesting int
}

var handlers = map[string]handler{
	"records_get":    {(*Session).recordsGet, 1},
	"records_put":    {(*Session).recordsPut, 1},
	"records_delete": {(*Session).recordsDelete, 1},
	"records_query":  {(*Session).recordsQuery, 2},
	"capsule_read":   {(*Session).capsuleReadFile, 1},
	"capsule_write":  {(*Session).capsuleWriteFile, 1},
	"collect_submit": {(*Session).collectSubmit, 1},
	"web_fetch":      {(*Session).webFetch, 1},
	"egress_invoke":  {(*Session).egressInvoke, 2},
	"jobs_start":     {(*Session).jobsStart, 1},
	"jobs_get":       {(*Session).jobsGet, 1},
	"jobs_signal":    {(*Session).jobsSignal, 1},
	"emit":           {(*Session).emit, 1},
	"call":           {(*Session).addedCall, 1},
}

// Call answers one host call.
func (s *Session) Call(ctx context.Context, name string, args []byte) ([]byte, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if slices.Contains(JournalCalls, name) {
		return s.journalCall(ctx, name, args)
	}
	if err := s.count(); err != nil {
		return nil, err
	}
	h, known := handlers[name]
	if !known {
		return nil, plugin.Errorf(plugin.CodeNotFound, "this host has no such call; use a tier built for it")
	}
	args, err := canon.Normalize(args, s.limits.JSONDepth+h.nesting)
	if err != nil {
		return nil, plugin.Errorf(plugin.CodeBadRequest, "the arguments are refused: %v", err)
	}
	step, err := s.stepOf(args)
	if s.Recorded != nil && s.Recorded() != nil {
		answer, err := s.Recorded()(step, name, args)
		if s.Journal != nil && err != nil && strings.Contains(err.Error(), NotApproved) {
			s.Journal.Deny(args)
		}
		return answer, err
	}
	if err := cmp.Or(s.checkParity(args), err); err != nil {
		return nil, err
	}

	late := plugin.Errorf(plugin.CodeDeadlineExceeded, "it took over %d ms (limits.host_call_timeout_ms)", s.limits.HostCallTimeout)
	ctx, cancel := context.WithTimeoutCause(ctx, s.limits.HostCallTimeout.Duration(), late)
	defer cancel()
	answer, err := h.answer(s, ctx, args)
	if err != nil && errors.Is(context.Cause(ctx), late) && plugin.AsError(err).Code != late.Code {
		return nil, late
	}
	return answer, errcode.Add(err)
}

func (s *Session) count() error {
	if now := s.Now(); now.Sub(s.windowStart) >= time.Minute {
		s.windowStart, s.calls = now, 0
	}
	limit, key := s.limits.BrokerCallsPerMinute, "broker_calls_per_minute"
	if s.Background && !s.Settings.Host.Parity {
		limit, key = s.limits.BackgroundCallsPerMinute, "background_calls_per_minute"
	}
	if s.calls++; s.calls > limit {
		return plugin.Errorf(plugin.CodeRateLimited, "this run has made its %d host calls for the minute (limits.%s); make fewer", limit, key)
	}
	return nil
}

func (s *Session) checkParity(args []byte) error {
	switch {
	case !s.Settings.Host.Parity:
	case s.Manifest.Language == "python":
		return plugin.Errorf(plugin.CodeForbidden, "the hosted platform gives Python ops no host calls, and parity is on")
	case len(args) > parityCallBytes:
		return plugin.Errorf(plugin.CodeInternal, "the call is %d bytes, the hosted platform fails above %d, and parity is on", len(args), parityCallBytes)
	}
	return nil
}

// encode makes an answer from a value that is only a few levels deep.
func encode(value any) ([]byte, error) {
	text, err := json.Marshal(value)
	if err != nil {
		return nil, err
	}
	return canon.Normalize(text, 2)
}

func undeclared(what, name, where string, declared []string) error {
	fix := "add it there"
	if nearest := userfile.Nearest(name, declared); nearest != "" {
		fix += fmt.Sprintf(", or use %q", nearest)
	}
	return plugin.Errorf(plugin.CodeForbidden, "the %s %.200q is not in %s of %s; %s", what, name, where, app.ManifestName, fix)
}
